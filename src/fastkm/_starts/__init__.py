"""Where Lloyd begins. A start is a function of the rows, k and a seed, and may show progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._base.inputs import check_choice
from .._base.types import Points
from .._engine import as_centers, as_sparse_centers
from .._shards.protocol import NearRows, Rows, Run
from .auto import auto_start, tree_start
from .sample import working_rows
from .simple import plusplus, random_rows

Start = Callable[[Rows, int, int, bool], Points | Run]


def _anywhere(start: Callable[[NearRows, int, int], Points]) -> Start:
    """Distant rows are reached through a sample."""
    return lambda rows, k, seed, _: start(rows.at_hand() or working_rows(rows, k, seed), k, seed)


_DRAWN: dict[str, Start] = {
    "auto": auto_start,
    "tree": tree_start,
    "k-means++": _anywhere(plusplus),
    "random": _anywhere(random_rows),
}
STARTS = (*_DRAWN, "first")


def starts(
    rows: Rows, k: int, init: str | ArrayLike, seeds: Sequence[int], progress: bool = False
) -> Iterator[Points | Run]:
    """One that draws nothing comes only once."""
    if not isinstance(init, str):
        given = init, rows.d, "init", rows.cosine
        centers = as_sparse_centers(*given, rows.threads) if rows.is_sparse else as_centers(*given)
        if len(centers) != k:
            raise ValueError(f"init has {len(centers)} rows, but k is {k}")
        return iter([centers])
    check_choice(init, "init", STARTS)
    if init == "first":
        return iter([rows.take(np.arange(k))])
    return (_DRAWN[init](rows, k, seed, progress) for seed in seeds)
