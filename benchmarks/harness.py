"""Times contenders side by side, on equal terms.

Each has a process of its own, the same threads and its best BLAS kernel. Each makes one call before
the clock starts, which takes its imports and its set-up, and then the same number of timed runs.
"""

import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

OURS = "fastkm"


@dataclass(frozen=True)
class Case:
    """One job. Each contender gets the data and a seed, and returns what `score` rates."""

    name: str
    load: Callable[[], Any]
    contenders: Mapping[str, Callable[[Any, int], Any]]
    score: Callable[[Any, Any], float | list[float]] | None = None
    runs: int = 3
    seeded: bool = False  # each run has its own seed, and their mean time counts, not the best
    shrink: Callable[[Any], Any] = lambda data: data  # makes the warm-up's data, if calls are slow


@dataclass(frozen=True)
class Timing:
    seconds: float
    scores: list[float]
    extra_bytes: int  # the rise in peak resident memory during the first run
    blas: str = ""


Results = dict[str, dict[str, Timing]]  # by case, then contender


def _resident_bytes(field: str) -> int:
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else 0


def _blas_kernels() -> str:
    from threadpoolctl import threadpool_info

    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return ", ".join(sorted({pool.get("architecture") or pool["internal_api"] for pool in pools}))


def measure(case: Case, contender: str) -> Timing:
    data, call = case.load(), case.contenders[contender]
    call(case.shrink(data), 0)
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # or earlier calls' free memory would hide this one's
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident_bytes("VmRSS")
    times, results = [], []
    for run in range(case.runs):
        start = time.perf_counter()
        result = call(data, run if case.seeded else 0)
        times.append(time.perf_counter() - start)
        if run == 0:
            extra_bytes = _resident_bytes("VmHWM") - before
        if case.score and (case.seeded or run == 0):
            results.append(result)
        del result  # freed off the clock
    rated = [case.score(data, result) for result in results] if case.score else []
    scores = [score for each in rated for score in (each if isinstance(each, list) else [each])]
    return Timing(statistics.mean(times) if case.seeded else min(times), scores, extra_bytes)


def work(cases: Iterable[Case], contender: str, output: Path) -> None:
    warnings.simplefilter("ignore")
    timings = {
        case.name: measure(case, contender) for case in cases if contender in case.contenders
    }
    blas = _blas_kernels()
    output.write_text(json.dumps({name: asdict(t) | {"blas": blas} for name, t in timings.items()}))


def _environment(contender: str, isa: str) -> dict[str, str]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    if os.environ.get("FASTKM_ISA") == "avx2":
        environment |= {"OPENBLAS_CORETYPE": "Haswell", "FAISS_OPT_LEVEL": "avx2"}
    elif isa == "avx512" and contender.startswith(("faiss", "e-means", "SuperKMeans")):
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"  # their OpenBLAS predates recent CPUs
    return environment


def run_contender(arguments: list[str], contender: str, output: Path) -> None:
    from fastkm import info

    command = [sys.executable, "-m", "benchmarks", *arguments, "--worker", contender, str(output)]
    subprocess.run(command, env=_environment(contender, str(info()["isa"])), check=True)
