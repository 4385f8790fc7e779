"""python -m benchmarks [SUITE] [--only PATTERN] [--write]: races fastkm against its peers."""

import argparse
import json
import re
import sys
from importlib import import_module
from pathlib import Path

from . import harness, report

SUITES = [
    "lloyd",
    "holdout",
    "grid",
    "calls",
    "scaling",
    "variants",
    "default",
    "quality",
    "everyday",
    "many",
    "text",
    "index",
    "recall",
    "streams",
    "sizes",
    "column",
    "layouts",
    "busy",
    "sipu",
    "scores",
    "images",
    "tables",
    "latency",
    "large",
]
RAW = Path(__file__).parents[1] / "build" / "benchmarks"


def race(suite: str, cases: list[harness.Case], folder: Path, keep_peers: bool) -> harness.Results:
    folder.mkdir(parents=True, exist_ok=True)
    results: harness.Results = {case.name: {} for case in cases}
    only = f"^({'|'.join(map(re.escape, results))})$"
    for contender in dict.fromkeys(name for case in cases for name in case.contenders):
        output = folder / f"{contender}.json"
        if contender.startswith(harness.OURS) or not keep_peers:
            print(f"timing {contender}", file=sys.stderr)
            harness.run_contender([suite, "--only", only], contender, output)
        for name, timing in json.loads(output.read_text()).items():
            if name in results:
                results[name][contender] = harness.Timing(**timing)
    return results


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", default="lloyd", choices=SUITES)
    parser.add_argument("--only", default="", help="run the cases whose name matches this")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--keep-peers", action="store_true", help="reuse their last timings")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.write and options.keep_peers:
        parser.error("--write publishes one run, so it cannot reuse peers' times from another")
    if options.write and options.only:
        parser.error("--write replaces a whole table, so it needs every case")
    suite = import_module(f"benchmarks.{options.suite}")
    cases = [case for case in suite.cases() if re.search(options.only, case.name)]
    if options.worker:
        harness.work(cases, options.worker[0], Path(options.worker[1]))
        return

    results = race(options.suite, cases, RAW / options.suite, options.keep_peers)
    table = suite.report(results, report.DOCS if options.write else RAW)
    text = f"{table}\n\n{report.machine_note()}"
    print(text)
    if options.write:
        report.write_section(options.suite, text)


if __name__ == "__main__":
    main()
