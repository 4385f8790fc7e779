"""Opens a picture under our own limit on pixels, and finds the colour tags that Pillow skips."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any

from PIL import Image, UnidentifiedImageError

from .._base.extras import needs
from ._png import chunks

MAX_PIXELS = 500_000_000
_HEIC = re.compile(rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1.{4}(?!.{0,16}avif))", re.DOTALL)
_PNG_TAGS = (b"cICP", b"mDCV", b"cLLI")
_HEAD_BYTES = 1 << 16

_is_ours = ContextVar("is_ours", default=False)
_pillows_check = Image._decompression_bomb_check


def check_size(size: tuple[int, ...]) -> None:
    if (pixels := size[0] * size[1]) > MAX_PIXELS:
        raise ValueError(f"the image has {pixels:,} pixels, and the limit is {MAX_PIXELS:,}")


def _either_check(size: tuple[int, int], *more: Any, **options: Any) -> None:
    if _is_ours.get():
        check_size(size)
    else:
        _pillows_check(size, *more, **options)


# Pillow's limit is below what phones write, and is one setting for all threads. So it is left as it
# is, for every caller but those inside `own_pixel_limit`.
Image._decompression_bomb_check = _either_check


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    token = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(token)


def open_picture(file: IO[bytes]) -> Image.Image:
    file.seek(0)
    if _HEIC.match(file.read(64)):
        with needs("heic"):
            from pillow_heif import HeifImageFile

        file.seek(0)
        return HeifImageFile(file, "")  # type: ignore[no-untyped-call]
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) in (b"II*\0", b"MM\0*"):
            cause = "this TIFF file is damaged, or has samples that Pillow does not read"
            raise ValueError(f"{cause}, such as float colour; pass it as an array") from None
        raise ValueError("this is not an image in a format that Pillow reads") from None


def color_tags(file: IO[bytes]) -> dict[bytes, bytes]:
    """The PNG chunks that say which primaries and transfer curve the pixels have."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if head.startswith(b"\x89PNG"):
        return {kind: body for kind, body in chunks(file, until=b"IDAT") if kind in _PNG_TAGS}
    found = re.search(rb"colrnclx\0(.)\0(.)", head, re.DOTALL) if head[4:8] == b"ftyp" else None
    if not found or (found[1] in b"\1\2" and found[2] in b"\1\2\6\15"):  # sRGB, or unspecified
        return {}
    return {b"cICP": found[1] + found[2] + b"\0\1"}
