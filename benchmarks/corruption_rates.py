#!/usr/bin/env python3
"""Measures how well the checks catch silent corruption on one idle GPU, and exits 1 if a target is missed.

In `planted`, a preloaded library flips one bit after each call of one of cuBLASLt's kernels, for each kernel in turn.
The GPU is alone and has no history, and the seed is set, so that gemm uses every type.

In `models`, corruption/fault_campaign.cpp plants each fault model beneath our checks and beneath two other methods.
The set was fixed before the checks first ran on it. Each model has one campaign, so its count is one draw of chance.

In `healthy`, each run is a process of its own with a fresh seed and no fault.
"""

import argparse
import collections
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from accuracy import show
from node import QUICK, Run, run

PARTS = ("planted", "models", "healthy")
PLANTED_IN = ("gemm", "burn", "minigpt", "megatron", "resnet")
METHODS = ("quick", "0.1.0", "gpu-burn")
WITHIN = (1, 10, 100)


def wrong_results(done: Run) -> list[str]:
    return [each["summary"] for each in done.report["findings"] if each["reason"] == "wrong-result"]


def run_planted(build: Path, check: str, plant: str, seed: int) -> tuple[Run, int]:
    """A run on a node with no history, and the number of cuBLASLt's kernels that it used."""
    with tempfile.NamedTemporaryFile("r") as log:
        planter = build.resolve() / "benchmarks/corruption/libplanter.so"
        settings = f'environment = [ "LD_PRELOAD={planter}", "PLANT={plant}", "PLANT_LOG={log.name}" ];'
        done = run(build, check, settings, f"--set={check}.seed={seed},burn.seconds=1")
        return done, len(log.readlines())


def plant_in_each_kernel(build: Path, check: str, chance: random.Random) -> bool:
    seed = chance.randrange(10**9)
    healthy, kernels = run_planted(build, check, "-1 0 0", seed)
    if healthy.complaints() or kernels == 0:
        return show(f"{check} used {kernels} kernels, and with nothing planted said {healthy.complaints()}", False)
    missed = []
    for kernel in range(kernels):
        # The lowest bit does least harm, and the top one of bf16's exponent most.
        plant = f"{kernel} {chance.randrange(10**9)} {(14, 0, chance.randrange(63))[kernel % 3]}"
        found = wrong_results(run_planted(build, check, plant, seed)[0])
        if kernel == 0:
            print(f"  {found}")
        if not found:
            missed.append(plant)
    return show(f"{check}: caught in {kernels - len(missed)} of its {kernels} kernels {missed or ''}", not missed)


def try_fault_models(build: Path, runs: int) -> bool:
    rows: list[dict[str, Any]] = []
    command = [str(build / "benchmarks/corruption/fault-campaign"), str(runs)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as campaign:
        for row in map(json.loads, campaign.stdout or ()):
            print(f"{len(rows):>2} {row['model']}: {[row[method] for method in METHODS]}; {row['finding']}", flush=True)
            rows.append(row)
    if campaign.returncode != 0:
        sys.exit(f"fault-campaign exited {campaign.returncode}")
    for method in METHODS:
        applying = [row[method] for row in rows if row[method] is not None]
        counts = [sum(0 < caught <= within for caught in applying) for within in WITHIN]
        print(f"{method} applies to {len(applying)} of {len(rows)}, and caught {counts} within {WITHIN} runs")
    share = sum(row["quick"] > 0 for row in rows) / len(rows)
    return show(f"{share:.1%} of the fault models were caught within {runs} runs", share >= 0.95)


def run_healthy(build: Path, count: int) -> bool:
    runs = [run(build, QUICK) for _ in range(count)]
    measurements = [each for done in runs for each in done.report["measurements"]]
    for kind in ("types", "shapes", "values", "instructions", "algorithms", "passed_over"):
        seen = collections.Counter(name for each in measurements for name in each["covered"][kind])
        print(f"{len(seen)} {kind}: {dict(seen) if len(seen) < 10 else ''}")
    for check in ("gemm", "sdc"):
        print(f"{check}: {statistics.median(each['seconds'] for each in measurements if each['check'] == check):.3f} s")
    gemms = [each for each in measurements if each["check"] == "gemm"]
    seeds, fixed, seeded = (len({each[key] for each in gemms}) for key in ("seed", "digest", "seeded_digest"))
    complaints = [complaint for done in runs for complaint in done.complaints()]
    seconds = sorted(done.seconds for done in runs)
    met = [
        show(f"{count} runs gave {len(complaints)} findings {complaints[:10] or ''}", not complaints),
        show(f"{seeds} seeds gave {seeded} digests, and the fixed data {fixed}", seeds == seeded > 1 and fixed == 1),
        show(f"a run took {statistics.median(seconds):.2f} s ({seconds[0]:.2f} to {seconds[-1]:.2f})", seconds[-1] < 2),
    ]
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--only", choices=PARTS, action="append", help="one part; all by default")
    parser.add_argument("--plant-in", choices=PLANTED_IN, action="append", help="one check; all by default")
    parser.add_argument("--healthy-runs", type=int, default=300)
    parser.add_argument("--model-runs", type=int, default=WITHIN[-1], help="at most, for each fault model")
    options = parser.parse_args()
    if options.healthy_runs < 2 or options.model_runs < 1:
        parser.error("it takes two healthy runs, and one for each fault model")
    if not (options.build / "benchmarks/corruption/fault-campaign").exists():
        parser.error(f"{options.build} has no fault-campaign; run scripts/build --tests with a CUDA toolkit")

    # The first run reads the libraries from disk.
    first = run(options.build, QUICK).measurement("gemm")
    print(f"{first['device']['model']}; {first['workload']}; fixed digest {first['digest']}", flush=True)
    parts, met = options.only or PARTS, []
    if "planted" in parts:
        chance = random.Random()
        met += [plant_in_each_kernel(options.build, check, chance) for check in options.plant_in or PLANTED_IN]
    if "models" in parts:
        met.append(try_fault_models(options.build, options.model_runs))
    if "healthy" in parts:
        met.append(run_healthy(options.build, options.healthy_runs))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
