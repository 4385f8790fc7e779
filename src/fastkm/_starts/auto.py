"""The default start, which is in csrc/start/. This gives it rows, and takes its last steps."""

from __future__ import annotations

import math

import numpy as np

from .._base.progress import progress_bar
from .._base.types import Points
from .._engine import START_STEPS
from .._shards.protocol import NearRows, Rows, Run
from .._solvers.lloyd import StoppingRule, lloyd
from .line import best_classes
from .neighbours import MANY_CENTERS, least_rounds, refine
from .sample import is_sampled, working_rows
from .tree import MOST_BRANCHES, grow_tree


def _is_wide(rows: Rows) -> bool:
    """Whether the rows are too sparse to be read with all their columns."""
    return rows.row_values < rows.d


def _from_tree(rows: NearRows, k: int, rounds: int, seed: int, progress: bool) -> Points:
    with progress_bar(progress, "start", k) as advance:
        tree = grow_tree(rows, k, seed, _is_wide(rows), advance)
    return refine(rows, tree, rounds, seed, progress)


def is_all_in_engine(n: int, d: int, k: int) -> bool:
    """Whether the default start of dense rows needs no sort, sample or tree."""
    return d > 1 and k <= MANY_CENTERS and not is_sampled(n, d, k)


def auto_start(source: Rows, k: int, seed: int, progress: bool) -> Points | Run:
    """Centres or, where its last steps were Lloyd's on all the rows, their run."""
    if k == 1:
        return source.take(np.zeros(1, np.int64))
    if source.d == 1 and not source.cosine:
        return best_classes(source, k, seed)
    rows = working_rows(source, k, seed)
    if k > MANY_CENTERS and not _is_wide(rows):
        return _from_tree(rows, k, least_rounds(k), seed, progress)
    centers, least_gain = rows.auto_start(k, source.n, seed)
    if least_gain == math.inf:
        return centers
    run = lloyd(rows, centers, START_STEPS, StoppingRule(1, least_gain)).run
    return run if rows is source else run.centers


def tree_start(source: Rows, k: int, seed: int, progress: bool) -> Points | Run:
    if k <= MOST_BRANCHES:
        return auto_start(source, k, seed, progress)
    return _from_tree(working_rows(source, k, seed), k, 0, seed, progress)
