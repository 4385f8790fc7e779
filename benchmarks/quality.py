"""The default fit on many kinds of data: its inertia beside scikit-learn's best of ten starts, and
its time beside scikit-learn's one."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastkm

from . import default
from .datasets import Array, cache_folder
from .harness import OURS, Case, Results
from .lloyd import inertia
from .problems import PROBLEMS, Problem
from .report import duration, lead, markdown, mean_score

PEER = "scikit-learn"
QUICK_SECONDS = 0.02


def _ten_starts(X: Array, k: int) -> float:
    from sklearn.cluster import KMeans

    fits = (KMeans(k, n_init=10, random_state=seed).fit(X) for seed in range(default.SEEDS))
    return statistics.mean(inertia(X, fit.cluster_centers_) for fit in fits)


def ten_starts(problem: Problem) -> float:
    """The mean inertia of scikit-learn's best of ten. It is not timed, so it can be cached."""
    from joblib import Memory
    from sklearn import __version__

    cache = Memory(cache_folder() / f"scikit-learn-{__version__}", verbose=0)
    return float(cache.cache(_ten_starts)(problem.rows(), problem.k))


def _agreement(problem: Problem) -> str:
    from sklearn.metrics import adjusted_rand_score

    if problem.truth is None:
        return ""
    X = problem.rows()
    fits = (fastkm.fit(X, problem.k, seed=seed) for seed in range(default.SEEDS))
    return f"{np.mean([adjusted_rand_score(problem.truth, fit.labels) for fit in fits]):.3f}"


def cases() -> Iterator[Case]:
    for name, problem in PROBLEMS.items():
        contenders = {n: partial(default.CONTENDERS[n], problem.k) for n in (OURS, PEER)}
        yield Case(name, problem.rows, contenders, inertia, default.SEEDS, seeded=True)


def report(results: Results, pictures: Path) -> str:
    rows, excesses = [], []
    for name, timings in results.items():
        problem, best = PROBLEMS[name], ten_starts(PROBLEMS[name])
        ours, theirs = (mean_score(timings[who]) / best - 1 for who in (OURS, PEER))
        times = (duration(timings[who].seconds) for who in (OURS, PEER))
        quality = f"{ours:+.2%}", f"{theirs:+.2%}", _agreement(problem)
        rows.append([name, str(problem.k), *quality, *times, f"**{lead(timings):.1f}x**"])
        excesses.append(ours)
    leads = [lead(t) for t in results.values() if t[PEER].seconds >= QUICK_SECONDS] or [np.nan]
    header = ["", "k", "Inertia", "One start's", "Adjusted Rand", OURS, "One start", "Lead"]
    return (
        f"Over {len(rows)} problems, inertia is at most {max(excesses):+.2%} beside the best of "
        f"ten starts. On the {len(leads)} that take one start {duration(QUICK_SECONDS)} or more, "
        f"the lead is at least {min(leads):.1f}x (median {np.median(leads):.1f}x).\n\n"
        + markdown(header, rows)
    )
