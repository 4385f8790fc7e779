"""The default start, which is in csrc/start/. This gives it rows, and takes its last steps."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Points
from .._engine import START_STEPS
from .._shards.protocol import Rows, Run
from .._solvers.lloyd import StoppingRule, lloyd
from .sample import working_rows


def auto_start(source: Rows, k: int, seed: int) -> Points | Run:
    """Centres or, where its last steps were Lloyd's on all the rows, their run."""
    if k == 1:
        return source.take(np.zeros(1, np.int64))
    rows = working_rows(source, k, seed)
    centers, least_gain = rows.auto_start(k, source.n, seed)
    if least_gain == math.inf:
        return centers
    run = lloyd(rows, centers, START_STEPS, StoppingRule(1, least_gain)).run
    return run if rows is source else run.centers
