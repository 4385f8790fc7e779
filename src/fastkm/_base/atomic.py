"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def _stream(path: str | os.PathLike[str]) -> BinaryIO | None:
    """A device, a pipe or a file that this process has open, which is added to and not replaced."""
    for descriptor, own in ((1, sys.stdout), (2, sys.stderr)):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                own.flush()
                return open(descriptor, "wb", closefd=False)
    is_descriptor = Path(path).parent.resolve() == Path("/dev/fd").resolve()
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return open(path, "ab") if is_descriptor or is_special else None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place of `path` only if the block succeeds."""
    try:
        if stream := _stream(path):
            with stream, tempfile.TemporaryFile() as whole:  # some writers seek
                yield whole
                whole.seek(0)
                shutil.copyfileobj(whole, stream)
        else:
            yield from _beside(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None


def _beside(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    target = Path(path).resolve()
    partial = target.with_name(f".fastkm-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        if partial.exists():
            partial.unlink()
