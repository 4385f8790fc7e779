"""The default fit beside scikit-learn's, on the shapes and kinds of the grid."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from . import default, grid
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import lead, mean_score, time_table

PEER = "scikit-learn"


def cases() -> Iterator[Case]:
    for kind, d, k in product(grid.KINDS, grid.WIDTHS, grid.KS):
        dtype = grid.DTYPES[(grid.WIDTHS.index(d) + grid.KS.index(k)) % 2]
        contenders = {name: partial(default.CONTENDERS[name], k) for name in (OURS, PEER)}
        load = partial(grid.make, kind, dtype, d, grid.rows_for(d, k))
        yield Case(grid.name_of(kind, dtype, d, k), load, contenders, inertia, default.SEEDS)


def report(results: Results, pictures: Path) -> str:
    leads = {name: lead(timings) for name, timings in results.items()}
    ratios = {name: mean_score(t[OURS]) / mean_score(t[PEER]) for name, t in results.items()}
    slowest = sorted(leads, key=leads.__getitem__)[:3]
    worst = sorted(ratios, key=ratios.__getitem__)[-3:]
    return (
        f"Over {len(leads)} cells the lead is at least {min(leads.values()):.1f}x (median "
        f"{np.median(list(leads.values())):.1f}x). Inertia is at most {max(ratios.values()):.4f} "
        f"of scikit-learn's (median {np.median(list(ratios.values())):.4f}). "
        "The closest cells in time and in inertia:\n\n"
        + time_table({name: results[name] for name in slowest + worst}, ".5g")
    )
