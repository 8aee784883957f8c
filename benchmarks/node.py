#!/usr/bin/env python3
"""Measures the node checks and their drills on one idle GPU, and exits 1 if a target is missed.

It times whole runs of `sanity-check run`, but not the first on a fresh machine. The yardstick of `memory` is bare-copy.
With one GPU and no RDMA device, `nvlink` and `fabric` are skipped and add no time.
"""

import argparse
import re
import resource
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemm import timed

QUICK = "passive,gemm,launch,memory,pcie,sdc,nvlink"
FIGURES = [
    ("memory", "gb_per_s"),
    ("memory", "percent_of_free"),
    ("pcie", "to_gpu_gb_per_s"),
    ("pcie", "to_host_gb_per_s"),
    ("launch", "latency_us"),
    ("launch", "queued_us"),
]
# The check that must notice each drill, its verdict, and what the finding must name.
DRILLS = {
    "wrong-memory": ("memory", "fault", r"bit \d+ at offset 0x"),
    "slow-memory": ("memory", "slow", r"GB/s.*floor"),
    "wrong-pcie": ("pcie", "fault", r"copy to the GPU, bit \d+"),
    "slow-pcie": ("pcie", "warn", r"GB/s.*floor"),
    "slow-launch": ("launch", "warn", r"launches/ms.*floor"),
    "hang-launch": ("launch", "fault", r"hung in launch"),
    "wrong-sdc": ("sdc", "fault", r"SM \d+ in "),
    "gpu-lost": ("gpu", "fault", r"lost|bus"),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    report: Any

    def measurement(self, check: str) -> Any:
        found = [each for each in self.report["measurements"] if each["check"] == check]
        if len(found) != 1 or found[0]["outcome"] != "verified":
            sys.exit(f"the benchmark needs {check} to be verified on exactly one GPU, and got {found}")
        return found[0]

    def figure(self, check: str, name: str) -> float:
        return float(self.measurement(check)["figures"][name])

    def complaints(self) -> list[str]:
        return [
            f"{each['check']} {each['device']} {each['verdict']}: {each['summary']}"
            for each in self.report["findings"]
            if each["verdict"] not in ("pass", "skipped")
        ]


@dataclass(frozen=True)
class Target:
    name: str
    value: str
    wanted: str
    met: bool


def run(build: Path, checks: str, settings: str = "", *options: str, baselines: str = "") -> Run:
    with tempfile.TemporaryDirectory() as folder:
        if baselines:
            (Path(folder) / "baselines.json").write_text(baselines)
        config = Path(folder) / "sanity-check.conf"
        config.write_text(f'state_dir = "{folder}";\n{settings}\n')
        command = [str(build / "bin/sanity-check"), "run", "--checks", checks, "--config", str(config), "--json"]
        return Run(*timed([*command, *options]))


def spread(name: str, values: list[float]) -> None:
    print(f"{name:<32}{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})")


def time_passive(build: Path, count: int) -> list[Target]:
    seconds = [run(build, "passive").seconds for _ in range(count)]
    spread("passive, s", seconds)
    return [Target("passive, slowest run", f"{max(seconds):.3f} s", "<= 0.15 s", max(seconds) <= 0.15)]


def time_healthy(build: Path, count: int) -> list[Target]:
    runs = [run(build, QUICK) for _ in range(count)]
    copy = float(timed([str(build / "benchmarks/bare-copy")])[1]["gb_per_s"])
    spread("whole process, s", [each.seconds for each in runs])
    for check in ("gemm", "launch", "memory", "pcie", "sdc"):
        spread(f"{check}, s", [each.measurement(check)["seconds"] for each in runs])
    for check, name in FIGURES:
        spread(f"{check} {name}", [each.figure(check, name) for each in runs])
    print(f"{'device-to-device copy, GB/s':<32}{copy:.4g}")
    for complaint in sorted({complaint for each in runs for complaint in each.complaints()}):
        print(complaint)

    slowest = max(each.seconds for each in runs)
    memory = 100 * min(each.figure("memory", "gb_per_s") for each in runs) / copy
    passes = sum(each.report["verdict"] == "pass" for each in runs)
    host_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return [
        Target("all node checks, slowest run", f"{slowest:.2f} s", "< 2 s", slowest < 2),
        Target("slowest memory against a copy", f"{memory:.1f}%", ">= 95%", memory >= 95),
        Target("host memory, largest process", f"{host_mb:.0f} MB", "< 1000 MB", host_mb < 1000),
        Target("runs that pass", str(passes), f"all {count}", passes == count),
    ]


def try_drill(build: Path, drill: str) -> Target:
    check, verdict, naming = DRILLS[drill]
    settings = f'drills = ( {{ fault = "{drill}"; }} ); limits = {{ hang_timeout = "2s"; }};'
    complaints = run(build, check, settings).complaints()
    print(f"{drill:<16}{'; '.join(complaints)}")
    caught = any(re.match(rf"{check} gpu\d+ {verdict}: .*({naming})", complaint) for complaint in complaints)
    return Target(drill, "caught" if caught else "missed", verdict, caught)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not (options.build / "benchmarks/bare-copy").exists():
        parser.error(f"{options.build} has no bare-copy; run scripts/build --tests with a CUDA toolkit")

    # The first run reads the libraries from disk, so it is shown apart.
    first = run(options.build, QUICK)
    print(f"{first.measurement('memory')['device']['model']}\nfirst run, not counted: {first.seconds:.2f} s")
    targets = time_passive(options.build, options.runs) + time_healthy(options.build, options.runs)
    targets += [try_drill(options.build, drill) for drill in DRILLS]
    for target in targets:
        print(f"{target.name:<32}{target.value:>9}  {target.wanted:<11}{'met' if target.met else 'MISSED'}")
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
