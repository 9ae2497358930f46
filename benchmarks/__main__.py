"""Runs the benchmarks, each in a process of its own, and keeps their rows in `benchmarks/results`."""

import argparse
import ast
import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import table
from benchmarks.harness import THREADS

HERE = Path(__file__).parent
RESULTS = HERE / "results"


def discover() -> list[str]:
    return [
        f"{path.stem}.{node.name.removeprefix('bench_')}"
        for path in sorted((HERE / "suites").glob("*.py"))
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("bench_")
    ]


def run_here(name: str) -> None:
    suite, function = name.split(".")
    rows, start = [], time.perf_counter()
    for row in getattr(importlib.import_module(f"benchmarks.suites.{suite}"), f"bench_{function}")():
        rows.append(table.cells(row))
        print(" | ".join(rows[-1]), flush=True)
    print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rows), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="SUITE or SUITE.BENCHMARK (default: all)")
    parser.add_argument("--list", action="store_true", help="name the benchmarks")
    parser.add_argument("--publish", action="store_true", help="write the kept rows to docs/performance.md")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = discover()
    if options.here:
        run_here(options.here)
        return 0
    if options.list:
        print("\n".join(known))
        return 0
    if options.publish:
        kept = [json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8")) for name in known]
        table.publish([row for rows in kept for row in rows], HERE.parent / "docs" / "performance.md")
        return 0
    chosen = [name for name in known if not options.names or {name, name.split(".")[0]} & set(options.names)]
    if not chosen:
        parser.error("no benchmark has that name; see --list")
    environment = os.environ | {f"{pool}_NUM_THREADS": str(THREADS) for pool in ("OMP", "OPENBLAS", "MKL")}
    command = [sys.executable, "-m", "benchmarks", "--here"]
    return max(subprocess.run([*command, name], env=environment).returncode != 0 for name in chosen)


if __name__ == "__main__":
    sys.exit(main())
