#!/usr/bin/env python3
"""Measures the models on one idle GPU against eager PyTorch, and exits 1 if one misses a target.

PyTorch runs the same model and batch, both under autocast with a fused optimiser and wholly in bf16. A step is the
median of six, by the GPU's clock.
"""

import argparse
import statistics
import sys
from pathlib import Path

from gemm import cv_percent, timed

MOST_SECONDS = {"minigpt": 3, "megatron": 10, "resnet": 5}
REFERENCE = Path(__file__).resolve().parents[1] / "tests/probes/models/reference.py"


def measure(build: Path, check: str, runs: int, pytorch_ms: dict[str, float]) -> bool:
    command = [str(build / "bin/sanity-check"), "run", "--checks", check, f"--set={check}.seed=1", "--json"]
    reports = [timed(command) for _ in range(runs)]
    failed = [report["findings"] for _, report in reports if report["verdict"] != "pass"]
    if failed:
        print(f"{check}: {len(failed)} of {runs} runs did not pass, such as {failed[0]}")
        return False
    own = [report["measurements"][0] for _, report in reports]
    seconds = [wall for wall, _ in reports]
    rates = [found["figures"]["tflops"] for found in own]
    step_ms = statistics.median(found["figures"]["step_ms"] for found in own)
    digests = {found["digest"] for found in own}
    print(
        f"{check} on {own[0]['device']['model']}: {runs} runs pass with {len(digests)} digest, in "
        f"{statistics.median(seconds):.2f} s (at most {max(seconds):.2f}); {statistics.mean(rates):.0f} TFLOP/s, "
        f"CV {cv_percent(rates):.2f}%; a step takes {step_ms:.1f} ms, and PyTorch's "
        + " or ".join(f"{ms:.1f} ({how})" for how, ms in pytorch_ms.items()),
        flush=True,
    )
    in_time = statistics.median(seconds) <= MOST_SECONDS[check]
    return in_time and len(digests) == 1 and step_ms <= min(pytorch_ms.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--python", default="python3", help="an interpreter that has PyTorch and torchvision")
    options = parser.parse_args()
    pytorch = timed([options.python, str(REFERENCE)])[1]
    met = [measure(options.build, check, options.runs, pytorch[check]) for check in MOST_SECONDS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
