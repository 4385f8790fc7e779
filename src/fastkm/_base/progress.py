"""Progress bars on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], object]


@contextmanager
def progress_bar(shown: bool, task: str, total: float | None = None) -> Iterator[Advance]:
    """Yields a function that advances the bar. Without a total it counts steps."""
    if not shown:
        yield lambda amount: None
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: step {n} [{elapsed}]"
    with tqdm(desc=task, total=total, leave=False, bar_format=layout) as bar:
        yield bar.update
