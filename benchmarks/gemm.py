#!/usr/bin/env python3
"""Measures the gemm check on one idle GPU against a bare cuBLASLt loop, and exits 1 if it misses a target.

Whole runs of the check alternate with runs of bare-gemm, which has the same inputs and window and verifies nothing.
The first run is not counted.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    seconds: float
    tflops: float
    tflops_with_verifying: float
    passed: bool
    device: str


def timed(command: list[str]) -> tuple[float, Any]:
    """The command's wall time and its JSON output."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    seconds = time.perf_counter() - start
    if not done.stdout:
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr.strip()}")
    return seconds, json.loads(done.stdout)


def run_check(build: Path) -> Run:
    seconds, report = timed([str(build / "bin/sanity-check"), "run", "--checks", "gemm", "--json"])
    measurements = report["measurements"]
    if len(measurements) != 1 or measurements[0]["device"]["kind"] != "cuda":
        sys.exit("the benchmark needs exactly one GPU; choose it with CUDA_VISIBLE_DEVICES")
    found = measurements[0]
    if found["outcome"] != "verified":
        sys.exit(f"the check ended as {found['outcome']}: {found['detail']}")
    figures = found["figures"]
    device = f"{found['device']['model']}; {found['workload']}"
    return Run(seconds, figures["tflops"], figures["tflops_with_verifying"], report["verdict"] == "pass", device)


def run_bare(build: Path) -> Run:
    seconds, report = timed([str(build / "benchmarks/bare-gemm")])
    return Run(seconds, report["tflops"], report["tflops"], True, "")


def cv_percent(values: list[float]) -> float:
    return 100 * statistics.stdev(values) / statistics.mean(values)


def summarise(name: str, runs: list[Run]) -> None:
    seconds = [run.seconds for run in runs]
    rates = [run.tflops for run in runs]
    print(
        f"{name}: {statistics.mean(rates):.1f} TFLOP/s ({min(rates):.1f} to {max(rates):.1f}, "
        f"CV {cv_percent(rates):.2f}%), whole process {statistics.median(seconds):.2f} s "
        f"({min(seconds):.2f} to {max(seconds):.2f})"
    )


def meets_targets(checks: list[Run], bare: list[Run]) -> bool:
    yardstick = statistics.mean(run.tflops for run in bare)
    slowest = max(run.seconds for run in checks)
    products = 100 * statistics.mean(run.tflops for run in checks) / yardstick
    verifying = 100 * statistics.mean(run.tflops_with_verifying for run in checks) / yardstick
    spread = cv_percent([run.tflops for run in checks])
    passes = sum(run.passed for run in checks)
    rows = [
        ("whole process, slowest run", f"{slowest:.2f} s", "< 1 s", slowest < 1),
        ("products against the bare loop", f"{products:.1f}%", ">= 97%", products >= 97),
        ("the same, with verifying", f"{verifying:.1f}%", ">= 95%", verifying >= 95),
        ("CV of the figure", f"{spread:.2f}%", "< 1%", spread < 1),
        ("runs that pass", str(passes), f"all {len(checks)}", passes == len(checks)),
    ]
    for name, value, target, met in rows:
        print(f"{name:<32}{value:>8}  {target:<10}{'met' if met else 'MISSED'}")
    return all(met for *_, met in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    if options.runs < 2:
        parser.error("a spread needs at least 2 runs")
    if not (options.build / "benchmarks/bare-gemm").exists():
        parser.error(f"{options.build} has no bare-gemm; run scripts/build --tests with a CUDA toolkit")

    # The first run reads the libraries from disk, so it is shown apart. The rest alternate, to share any drift.
    first = run_check(options.build)
    print(f"{first.device}\nfirst run, not counted: {first.tflops:.1f} TFLOP/s, whole process {first.seconds:.2f} s")
    checks, bare = [], []
    for _ in range(options.runs):
        bare.append(run_bare(options.build))
        checks.append(run_check(options.build))
    summarise("bare loop", bare)
    summarise("sanity-check", checks)
    return 0 if meets_targets(checks, bare) else 1


if __name__ == "__main__":
    sys.exit(main())
