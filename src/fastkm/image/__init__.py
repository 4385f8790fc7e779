"""Reducing a picture to k colours."""

from ._quantize import Quantized, quantize

__all__ = ["Quantized", "quantize"]
