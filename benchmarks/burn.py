#!/usr/bin/env python3
"""Measures the burn check on one idle GPU against a bare cuBLASLt loop, and exits 1 if it misses a target.

Each program runs once, and is counted from its second second. gpu-burn multiplies in TF32, which has half of bf16's
peak rate.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

PRODUCT_TFLOP = 2 * 8192**3 / 1e12
SETTLING_SECONDS = 2  # which the check leaves out as well


def output_of(command: list[str], seconds: int, folder: Path | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * seconds + 30, check=False, cwd=folder)
    if not done.stdout:
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def bare_tflops(build: Path, seconds: int) -> float:
    program = str(build / "benchmarks/bare-gemm")
    # The first products are the fastest, so this many fill the time.
    products = round(seconds * json.loads(output_of([program], 0))["tflops"] / PRODUCT_TFLOP)
    elapsed = 0.0
    sustained = []
    for rate in map(float, output_of([program, str(products)], seconds).split()):
        elapsed += PRODUCT_TFLOP / rate
        if SETTLING_SECONDS < elapsed <= seconds:
            sustained.append(rate)
    return statistics.harmonic_mean(sustained)


def run_burn(build: Path, seconds: int) -> Any:
    command = [str(build / "bin/sanity-check"), "run", "--checks=burn", f"--set=burn.seconds={seconds}", "--json"]
    measurements = json.loads(output_of(command, seconds))["measurements"]
    found = measurements[0]
    if found["outcome"] != "verified":
        sys.exit(f"the check ended as {found['outcome']}: {found['detail']}")
    # The node's sum follows its devices.
    if len(measurements) != 2 or found["device"]["kind"] != "cuda":
        sys.exit("the benchmark needs exactly one GPU; choose it with CUDA_VISIBLE_DEVICES")
    return found


def describe_gpu_burn(program: Path, seconds: int) -> str:
    text = output_of([str(program), "-tc", "-stts", "1", str(seconds)], seconds, program.parent)
    # It repeats a line when a temperature arrives, and its first rate includes the start.
    rates = [int(rate) / 1000 for rate in dict(re.findall(r"proc'd: ([1-9]\d*) \((\d+) Gflop/s\)", text)).values()][1:]
    if not rates:
        return f"no rate in its output, which ends {text[-200:]!r}"
    return f"{statistics.median(rates):.1f} TFLOP/s in TF32, the median of {len(rates)} reports; {text.split()[-1]}"


def meets_targets(figures: dict[str, float], bare: float) -> bool:
    rows = [
        ("products, verified, against the bare loop", 100 * figures["tflops"] / bare, 93),
        ("power, against its limit", figures.get("power_percent", float("nan")), 95),
    ]
    for name, value, target in rows:
        print(f"{name:<44}{value:>6.1f}%  >= {target}%  {'met' if value >= target else 'MISSED'}")
    return all(value >= target for _, value, target in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--seconds", type=int, default=60, help="of each program")
    parser.add_argument("--gpu-burn", type=Path, help="its program, with compare.fatbin beside it")
    options = parser.parse_args()
    if options.seconds < 2 * SETTLING_SECONDS:
        parser.error(f"a sustained rate needs at least {2 * SETTLING_SECONDS} seconds")
    if not (options.build / "benchmarks/bare-gemm").exists():
        parser.error(f"{options.build} has no bare-gemm; run scripts/build --tests with a CUDA toolkit")
    if options.gpu_burn and not options.gpu_burn.is_file():
        parser.error(f"{options.gpu_burn} is no program")

    # The yardstick goes first, and so has the cooler GPU.
    bare = bare_tflops(options.build, options.seconds)
    print(f"bare loop: {bare:.1f} TFLOP/s, from {SETTLING_SECONDS} s to {options.seconds} s")
    burn = run_burn(options.build, options.seconds)
    figures = burn["figures"]
    print(f"sanity-check: {figures['tflops']:.1f} TFLOP/s on {burn['device']['model']}; {burn['workload']}")
    print("  " + ", ".join(f"{key} {value:.5g}" for key, value in figures.items()))
    met = meets_targets(figures, bare)
    if options.gpu_burn:
        print(f"gpu-burn: {describe_gpu_burn(options.gpu_burn.resolve(), options.seconds)}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
