"""The engine's instruction set and threads, and the work that it has done."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .._base.inputs import as_count
from .._base.machine import MAX_THREADS, cpu_quota
from . import _core


def select_isa_from_environment() -> None:
    name = os.environ.get("FASTKM_ISA") or None
    if not _core.select_isa(name):
        choices = ", ".join(_core.available_isas())
        raise RuntimeError(f"FASTKM_ISA is {name!r}, but this CPU runs only: {choices}")


def info() -> dict[str, str | int]:
    """The version, the instruction set in use, and the default number of threads."""
    from importlib.metadata import version

    return {
        "version": version("fastkm"),
        "isa": _core.isa(),
        "threads": thread_count(None),
        "thread_runtime": _core.thread_runtime(),
    }


def thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        return min(_core.default_threads(), cpu_quota())
    return min(as_count(n_threads, "n_threads"), MAX_THREADS)


@contextmanager
def counting() -> Iterator[dict[str, int]]:
    """After the block, the counts of FK_COUNTS in csrc/fastkm.h that the process added in it."""
    before, added = _core.counts(), dict[str, int]()
    yield added
    added |= {name: count - before[name] for name, count in _core.counts().items()}
