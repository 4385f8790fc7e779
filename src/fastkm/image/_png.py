"""PNG files. Pillow writes the tags. libdeflate packs the rows tighter than zlib, and sooner."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from PIL import Image, PngImagePlugin

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_THOROUGH_PIXELS = 1 << 22  # past this, the last 3% would take seconds


def chunks(file: IO[bytes], until: bytes) -> Iterator[tuple[bytes, bytes]]:
    file.seek(len(_SIGNATURE))
    while len(head := file.read(8)) == 8 and head[4:] != until:
        yield head[4:], file.read(int.from_bytes(head[:4]))
        file.read(4)


def _color_chunks(info: dict[Any, Any]) -> Iterator[tuple[bytes, bytes]]:
    yield from info.get("color_tags", {}).items()
    if "gamma" in info:
        yield b"gAMA", struct.pack(">I", round(1e5 * info["gamma"]))
    if len(info.get("chromaticity", ())) == 8:
        yield b"cHRM", struct.pack(">8I", *(round(1e5 * x) for x in info["chromaticity"]))
    if "srgb" in info and "icc_profile" not in info:
        yield b"sRGB", bytes([info["srgb"]])


def write_png(image: Image.Image, file: IO[bytes], options: dict[str, Any]) -> None:
    import deflate

    image.crop((0, 0, 1, 1)).save(corner := io.BytesIO(), "PNG", **options)
    (_, header), *others = chunks(corner, until=b"IEND")
    bits, (width, height) = header[8], image.size
    packed = np.frombuffer(image.tobytes("raw", f"P;{bits}" if bits < 8 else "P"), np.uint8)
    rows = np.pad(packed.reshape(height, -1), [(0, 0), (1, 0)])  # no filter suits entries' numbers
    # Few colours make long matches, which only a slower search finds, in few bytes.
    level = 7 if width * height > _THOROUGH_PIXELS else 11 if bits < 4 else 10
    file.write(_SIGNATURE)
    for kind, body in (
        (b"IHDR", struct.pack(">II", width, height) + header[8:]),
        *_color_chunks(image.info),
        *(chunk for chunk in others if chunk[0] != b"IDAT"),
        (b"IDAT", bytes(deflate.zlib_compress(rows.data.cast("B"), level))),
        (b"IEND", b""),
    ):
        PngImagePlugin.putchunk(file, kind, body)
