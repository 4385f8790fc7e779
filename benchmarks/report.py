"""Turns timings into the tables of docs/performance.md."""

import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import fastkm

from .harness import OURS, Results, Timing

DOCS = Path(__file__).parents[1] / "docs"


def duration(seconds: float) -> str:
    for unit, factor in (("s", 1), ("ms", 1e3)):
        if seconds * factor >= 0.9995:
            return f"{seconds * factor:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def lead(timings: dict[str, Timing]) -> float:
    """The fastest peer's time over ours."""
    return min(t.seconds for name, t in timings.items() if name != OURS) / timings[OURS].seconds


def mean_score(timing: Timing) -> float:
    return statistics.mean(timing.scores)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def contenders_of(results: Results) -> list[str]:
    return list(dict.fromkeys(name for timings in results.values() for name in timings))


def time_table(results: Results, score_format: str = "", leads_over: Sequence[str] = ()) -> str:
    """One row for each case; with a format, each time is followed by its mean score."""

    def cell(timing: Timing | None) -> str:
        if timing is None:
            return ""
        score = f"; {mean_score(timing):{score_format}}" if score_format and timing.scores else ""
        return duration(timing.seconds) + score

    def leads(timings: dict[str, Timing]) -> str:
        peers = [timings[name].seconds for name in leads_over if name in timings]
        ratios = [seconds / timings[OURS].seconds for seconds in peers] or [lead(timings)]
        return "; ".join(f"**{ratio:.1f}x**" for ratio in ratios)

    names = contenders_of(results)
    rows = [
        [case, *(cell(timings.get(name)) for name in names), leads(timings)]
        for case, timings in results.items()
    ]
    return markdown(
        ["", *names, " over ".join(filter(None, ["Lead", "; ".join(leads_over)]))], rows
    )


def blas_note(results: Results) -> str:
    kernels = {name: t.blas for timings in results.values() for name, t in timings.items()}
    return "BLAS kernels: " + "; ".join(f"{n}: {k}" for n, k in kernels.items() if n != OURS) + "."


def machine_note() -> str:
    facts = fastkm.info()
    return f"Measured with the `{facts['isa']}` kernels, on {facts['threads']} threads."


def write_section(name: str, text: str) -> None:
    """Replaces what stands between the section's two marker comments."""
    page = DOCS / "performance.md"
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    content, found = pattern.subn(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text())
    if not found:
        raise SystemExit(f"{page.name} has no section marked {name!r}")
    partial = page.with_suffix(".partial")
    partial.write_text(content)
    partial.replace(page)
