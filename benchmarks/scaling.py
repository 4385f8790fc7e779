"""fastkm against itself: one thread, a tenth of the rows, and uint8 input."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastkm

from . import datasets, lloyd
from .harness import OURS, Case, Results
from .report import duration, markdown


def _fit(threads: int, p: lloyd.Problem, seed: int) -> object:
    return fastkm.fit(p.X, len(p.start), init=p.start, max_iter=p.steps, tol=0, n_threads=threads)


def _tenth(name: str, k: int, steps: int) -> lloyd.Problem:
    return lloyd.problem(datasets.load(name)[::10].copy(), k, steps)


def _tenth_repeated(name: str, k: int, steps: int) -> lloyd.Problem:
    """Ten times the rows, on which the steps are the very same."""
    tenth = _tenth(name, k, steps)
    return tenth._replace(X=np.tile(tenth.X, (10, 1)))


def cases() -> Iterator[Case]:
    # Each size has a process of its own, so that neither inherits the other's free memory.
    both = {OURS: partial(_fit, 2), f"{OURS}, 1 thread": partial(_fit, 1)}
    for name, k, steps in [*lloyd.WORKLOADS, ("mnist-uint8", 10, 50), ("mnist-uint8", 256, 25)]:
        yield Case(f"{name}, k = {k}", partial(lloyd.load, name, k, steps), both)
        tenth = {f"{OURS}, a tenth": both[OURS]}
        yield Case(f"{name}, k = {k}, a tenth", partial(_tenth, name, k, steps), tenth)
        repeated = partial(_tenth_repeated, name, k, steps)
        yield Case(f"{name}, k = {k}, repeated", repeated, {f"{OURS}, repeated": both[OURS]})


def report(results: Results, pictures: Path) -> str:
    rows = []
    for name, timings in results.items():
        if OURS in timings:
            two, one = timings.values()
            (tenth,) = results[f"{name}, a tenth"].values()
            (repeated,) = results[f"{name}, repeated"].values()
            rows.append(
                [
                    name,
                    duration(two.seconds),
                    f"{one.seconds / two.seconds:.2f}x",
                    f"{two.seconds / tenth.seconds:.1f}x",
                    f"{repeated.seconds / tenth.seconds:.1f}x",
                    f"{two.extra_bytes / 1e6:.0f} MB; {tenth.extra_bytes / 1e6:.0f} MB",
                    f"{two.extra_bytes / datasets.load(name.split(',')[0]).nbytes:.2f}",
                ]
            )
    header = [
        "",
        "Two threads",
        "Over one",
        "All rows over a tenth",
        "A tenth ten times, over once",
        "Extra memory; of a tenth",
        "Over X",
    ]
    return markdown(header, rows)
