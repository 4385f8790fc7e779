"""What every command does with errors, warnings and results."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

USER_ERRORS = (ValueError, TypeError, OSError, ModuleNotFoundError, MemoryError)


def describe(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split()) or "out of memory"


def note(message: object) -> None:
    click.echo(f"Note: {message}", err=True)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: dict[str, Any]) -> None:
    """One line of JSON, with null for NaN and infinity."""
    click.echo(json.dumps(_finite(document)))


def _identity(path: str | Path) -> tuple[int, int] | None:
    return ((status := os.stat(path)).st_dev, status.st_ino) if os.path.isfile(path) else None


class Outputs:
    """Refuses, before any work, what would overwrite an input or could not be written."""

    def __init__(self, inputs: Iterable[str | Path | None]) -> None:
        self._inputs = {_identity(source) for source in inputs if source} - {None}
        self._claimed: set[Path] = set()

    def claim(self, *outputs: Path | None) -> None:
        for output in filter(None, outputs):
            if _identity(output) in self._inputs:
                raise ValueError(f"{output} is an input, and will not be overwritten")
            if not output.parent.is_dir():
                raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
            if output.resolve() in self._claimed:
                raise ValueError(f"{output} is named for two outputs")
            self._claimed.add(output.resolve())
