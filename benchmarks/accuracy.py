#!/usr/bin/env python3
"""How often the node checks are right: in a simulation, and on one idle GPU. Exits 1 if a target is missed.

The GPU is held to the baselines of its first ten runs. Healthy runs follow a burn, a rest and each other, and then
drills slow its products or flip one bit. That shows how one GPU repeats itself, and nothing of how GPUs differ.
It takes about 12 minutes, and the simulation, which simulation.py describes, about 8. Bounds are one-sided at 95%.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

from node import QUICK, Run, run
from simulation import simulation, upper_bound

PARTS = ("simulation", "healthy", "slow", "flips")
LOSSES = (0.03, 0.05, 0.07, 0.1, 0.2, 0.5)
FIGURES = {"gemm": "tflops", "launch": "launches_per_ms", "memory": "gb_per_s", "pcie": "gb_per_s"}
BURN_SECONDS = 10
IDLE_SECONDS = 10


def at_least(hits: int, trials: int) -> str:
    return f"{hits} of {trials} (at least {100 * (1 - upper_bound(trials - hits, trials)):.2f}%)"


def show(line: str, met: bool) -> bool:
    print(line + ("" if met else "  MISSED"), flush=True)
    return met


def show_detection(
    against: str, loss: float, trials: int, drained: int, flagged: int, targets: tuple[float, float]
) -> bool:
    """`targets` are the losses from which all must be drained, and at least flagged."""
    met = (loss < targets[0] or drained == trials) and (loss < targets[1] or flagged == trials)
    counts = f"drained {at_least(drained, trials)}, flagged {at_least(flagged, trials)}"
    return show(f"{loss:.0%} slower than {against}: {counts}", met)


class Device:
    """The GPU, with the baselines that its first ten jobs would have left."""

    def __init__(self, build: Path, kind: str, tolerance: int | None) -> None:
        self.build, self.kind = build, kind
        self.settings = f"gemm = {{ gpu_tolerance_percent = {tolerance}; }};" if tolerance else ""
        self.baselines = ""
        early = [self.run(QUICK) for _ in range(10)]
        figures = FIGURES if kind == "cuda" else {"gemm": FIGURES["gemm"]}
        baselines = [self.baseline(early, check, figure) for check, figure in figures.items()]
        self.baselines = json.dumps({"format": 1, "baselines": baselines})
        self.tflops = statistics.median(each.figure("gemm", "tflops") for each in early)
        trial = self.run(QUICK)
        if unused := [check for check in figures if "baseline" not in trial.measurement(check)["figures"]]:
            sys.exit(f"{', '.join(unused)} did not use the baseline that it was given")
        print(f"{early[0].measurement('gemm')['device']['model']}, with a baseline of {self.tflops:.4g} TFLOP/s")

    def baseline(self, runs: list[Run], check: str, figure: str) -> object:
        first = runs[0].measurement(check)
        facts = [reading["facts"] for each in runs[0].report["measurements"] for reading in each["readings"]]
        series = {
            "check": check,
            "device": first["device"]["uuid"] or f"cpu:{first['node']}:{first['device']['model']}",
            "driver": next((each["driver"] for each in facts if {"uuid", "driver"} <= each.keys()), ""),
            "limits": first["limits"],
            "workload": first["workload"],
        }
        return {"series": series, "runs": [each.figure(check, figure) for each in runs], "used_on_day": 0}

    def run(self, checks: str, *options: str, drill: str = "") -> Run:
        settings = self.settings + (f"drills = ( {{ {drill} }} );" if drill else "")
        return run(self.build, checks, settings, f"--device={self.kind}", *options, baselines=self.baselines)


def healthy(device: Device, count: int) -> bool:
    runs: dict[str, list[Run]] = {}
    for number in range(count):
        state = ("straight after a burn", "from idle", "one after another")[min(number % 50, 2)]
        if state == "straight after a burn":
            device.run("burn", f"--set=burn.seconds={BURN_SECONDS}")
        elif state == "from idle":
            time.sleep(IDLE_SECONDS)
        runs.setdefault(state, []).append(device.run(QUICK))
    for state, own in runs.items():
        shares = [100 * each.figure("gemm", "tflops") / device.tflops for each in own]
        extent = f"{min(shares):.1f} to {max(shares):.1f}% of its baseline"
        deviation = statistics.pstdev(shares)
        print(f"{len(own)} runs {state}: gemm at {extent}, with a standard deviation of {deviation:.2f}%")
        for complaint in sorted({complaint for each in own for complaint in each.complaints()}):
            print(f"  {complaint}")
    verdicts = [each.report["verdict"] for own in runs.values() for each in own]
    kept = verdicts.count("pass") + verdicts.count("warn")
    return show(f"healthy runs that passed: {at_least(kept, count)}, {verdicts.count('warn')} warning", kept == count)


def slow(device: Device, count: int) -> bool:
    met = []
    for loss in LOSSES:
        drill = f'fault = "slow-gemm"; slowdown = {1 / (1 - loss):.6f};'
        runs = [device.run("gpu,gemm", drill=drill) for _ in range(count)]
        verdicts = [next(f["verdict"] for f in each.report["findings"] if f["check"] == "gemm") for each in runs]
        found = 1 - statistics.median(each.figure("gemm", "tflops") for each in runs) / device.tflops
        drained = verdicts.count("slow")
        against = f"its baseline ({found:.1%} as measured)"
        met.append(show_detection(against, loss, count, drained, drained + verdicts.count("warn"), (0.1, 0.07)))
    return all(met)


def flips(device: Device, count: int) -> bool:
    runs = (device.run("gemm", drill=f'fault = "wrong-gemm"; seed = {seed};') for seed in range(count))
    caught = sum(each.report["measurements"][0]["outcome"] == "wrong" for each in runs)
    return show(f"flipped bits that were caught: {at_least(caught, count)}", caught == count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tolerance", type=int, help="gemm.gpu_tolerance_percent, if not the default")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="the targets are a GPU's")
    parser.add_argument("--healthy", type=int, default=300, help="runs")
    parser.add_argument("--slow", type=int, default=10, help="runs at each size")
    parser.add_argument("--flips", type=int, default=200, help="runs")
    options = parser.parse_args()
    if min(options.healthy, options.slow, options.flips) < 1:
        parser.error("each part needs at least one run")

    met = [simulation(options.build, options.tolerance)] if "simulation" in options.parts else []
    if parts := [part for part in (healthy, slow, flips) if part.__name__ in options.parts]:
        device = Device(options.build, options.device, options.tolerance)
        met += [part(device, getattr(options, part.__name__)) for part in parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
