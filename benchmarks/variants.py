"""fastkm beside itself: Lloyd steps under each instruction set, and on int8 and bfloat16."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm
from fastkm import _engine

from . import datasets
from .harness import Case, Results
from .report import duration, markdown

WORKLOADS = [("tokens", 1024, 15), ("mnist", 10, 50), ("pca16", 64, 50)]


def _steps(k: int, steps: int, X: Any) -> None:
    start = X[np.random.default_rng(0).choice(len(X), k, replace=False)]
    fastkm.fit(X, k, init=start, max_iter=steps - 1, tol=0)


def _under(isa: str, k: int, steps: int, X: Any, seed: int) -> None:
    _engine.select_isa(isa)
    _steps(k, steps, X)


def _narrow_and_copy(name: str, element: str) -> dict[str, Any]:
    import ml_dtypes

    X = datasets.load(name)
    narrow = (
        X.astype(ml_dtypes.bfloat16)
        if element == "bfloat16"
        else (X * (127 / np.abs(X).max())).round().astype(np.int8)
    )
    return {"in place": narrow, "float32 copy": narrow.astype(np.float32)}


def _as(form: str, k: int, steps: int, forms: dict[str, Any], seed: int) -> None:
    _steps(k, steps, forms[form])


def cases() -> Iterator[Case]:
    isas = [isa for isa in _engine.available_isas() if isa != "generic"]
    for name, k, steps in WORKLOADS:
        contenders = {isa: partial(_under, isa, k, steps) for isa in isas}
        yield Case(f"{name}, k = {k}", partial(datasets.load, name), contenders)
        for element in ("int8", "bfloat16"):
            contenders = {
                form: partial(_as, form, k, steps) for form in ("in place", "float32 copy")
            }
            yield Case(
                f"{name} as {element}, k = {k}",
                partial(_narrow_and_copy, name, element),
                contenders,
            )


def report(results: Results, pictures: Path) -> str:
    """One table for each set of contenders, with their leads over the last."""
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for name, timings in results.items():
        *others, last = (timing.seconds for timing in timings.values())
        cells = [f"{duration(seconds)}; **{last / seconds:.2f}x**" for seconds in others]
        tables.setdefault(tuple(timings), []).append([name, *cells, duration(last)])
    return "\n\n".join(markdown(["", *names], rows) for names, rows in tables.items())
