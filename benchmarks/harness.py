"""Times contenders side by side: one process each, the same threads, each on its best BLAS."""

import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

OURS = "fastkm"
REPEAT_SECONDS = 1.0  # a call that takes longer than this needs no warm-up or second run


@dataclass(frozen=True)
class Case:
    """One job. Each contender gets the data and a seed, and returns what `score` rates."""

    name: str
    load: Callable[[], Any]
    contenders: Mapping[str, Callable[[Any, int], Any]]
    score: Callable[[Any, Any], float] | None = None
    seeds: int = 1  # one: the best of several runs; more: the mean of one run for each
    once: Collection[str] = ()  # contenders too slow for more than one seed
    patience: float = REPEAT_SECONDS  # how long to keep repeating a quick call
    rematch: float = 0  # under this lead, all contenders run again and each keeps its best time


@dataclass(frozen=True)
class Timing:
    seconds: float
    scores: list[float]
    extra_bytes: int  # the rise in peak resident memory during the first call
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

    def timed(seed: int) -> tuple[float, Any]:
        start = time.perf_counter()
        result = call(data, seed)
        return time.perf_counter() - start, result

    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # or earlier cases' free memory would hide this one's
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident_bytes("VmRSS")
    runs = [timed(0)]
    extra_bytes = _resident_bytes("VmHWM") - before
    if case.seeds > 1 and contender not in case.once:
        runs = runs if runs[0][0] > 5 * REPEAT_SECONDS else []
        runs += [timed(seed) for seed in range(len(runs), case.seeds)]
        seconds = statistics.mean(run[0] for run in runs)
    else:
        seconds, deadline = runs[0][0], time.perf_counter() + case.patience
        repeats = 2 if seconds < 3 * case.patience else 0
        while repeats > 0 or time.perf_counter() + seconds < deadline:
            seconds, repeats = min(seconds, timed(0)[0]), repeats - 1
    scores = [case.score(data, run[1]) for run in runs] if case.score else []
    return Timing(seconds, scores, extra_bytes)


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
    elif isa == "avx512" and contender in ("faiss", "e-means", "SuperKMeans"):
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"  # their OpenBLAS predates recent CPUs
    return environment


def run_contender(arguments: list[str], contender: str, output: Path) -> None:
    from fastkm import info

    command = [sys.executable, "-m", "benchmarks", *arguments, "--worker", contender, str(output)]
    subprocess.run(command, env=_environment(contender, str(info()["isa"])), check=True)
