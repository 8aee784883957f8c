"""The simulated part of accuracy.py: prints its tables in Markdown.

Seeded figures go through the product's own judging, retests and baselines. A node has 8 GPUs of a model with no floor.

  spread   The standard deviation between healthy GPUs. Each keeps its rate for life, so a rate of false drains is a
           share of a fleet, and not a risk that each job takes anew.
  tails    Normal, or heavy: Student's t with 4 degrees of freedom and the same standard deviation.
  noise    0.2% for each run, and 0.2% more that a run and its retest share. A real H100 has 0.1% in all.
  past     Five earlier jobs, which give a baseline. A healthy node that is drained in any of the six counts.
"""

import functools
import json
import math
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

SPREADS = (0.005, 0.01, 0.02, 0.03, 0.04)
LOSSES = (0.05, 0.1, 0.15, 0.2, 0.3)
FLEETS = [(spread, heavy) for heavy in (0, 1) for spread in SPREADS]
PAST = 5  # jobs, which give a baseline
LEEWAY = 6  # points beyond the tolerance, at which peers alone convict


class Counts(NamedTuple):
    of: int
    drained: int
    flagged: int

    def per_100_000(self) -> str:
        return f"{1e5 * self.drained / self.of:,.{0 if self.drained > 1e-4 * self.of or not self.drained else 1}f}"

    def percent(self, count: int) -> str:
        if count in {0, self.of}:
            return "all" if count else "0"
        share = 100 * count / self.of
        return f"{share:.{2 if min(share, 100 - share) < 1 else 0}f}%"

    def detected(self) -> str:
        drained = self.percent(self.drained)
        return drained if self.flagged == self.drained else f"{drained} ({self.percent(self.flagged)})"


def upper_bound(events: int, trials: int) -> float:
    """The highest rate that these counts leave plausible at 95%, one-sided, by Clopper and Pearson's method."""

    def chance_of_so_few(rate: float) -> float:
        return sum(
            math.exp(
                math.lgamma(trials + 1)
                - math.lgamma(seen + 1)
                - math.lgamma(trials - seen + 1)
                + seen * math.log(rate)
                + (trials - seen) * math.log1p(-rate)
            )
            for seen in range(events + 1)
        )

    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if chance_of_so_few(middle) > 0.05 else (low, middle)
    return high


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def name_of(spread: float, heavy: int) -> str:
    return f"{100 * spread:g}%, {'heavy' if heavy else 'normal'}"


class Simulator:
    def __init__(self, build: Path, tolerance: int | None) -> None:
        self.command = [str(build / "benchmarks/scale/judging"), *([f"tolerance={tolerance}"] if tolerance else [])]

    def run(self, trials: int, **scenario: float | str) -> Counts:
        words = (f"{key}={value}" for key, value in scenario.items())
        return Counts(**json.loads(subprocess.check_output([*self.command, f"trials={trials}", *words])))

    def targets(self) -> bool:
        met = []
        for past in (0, PAST):
            healthy = self.run(1_000_000, earlier_jobs=past)
            bound = 1e5 * upper_bound(healthy.drained, healthy.of)
            met.append(bound < 1)
            print(
                f"healthy nodes after {past} jobs: {healthy.drained} of {healthy.of} drained, <{bound:.2f} in 100,000"
            )
        for gpus in (1, 8):
            slow = self.run(100_000, gpus=gpus, earlier_jobs=PAST, loss=0.1)
            met.append(slow.drained == slow.of)
            print(f"10% below its past, on a node of {gpus}: {slow.drained} of {slow.of} drained")
        print("the targets are met" if all(met) else "a target is MISSED", flush=True)
        return all(met)

    def false_drains(self) -> None:
        def row(spread: float, heavy: int) -> list[str]:
            run = functools.partial(self.run, spread=spread, heavy_tails=heavy)
            alone = run(100_000)
            others = [run(20_000, earlier_jobs=PAST), run(50_000, gpus=4)]
            others += [run(25_600 // nodes, nodes=nodes) for nodes in (4, 64)]
            others.append(run(625, nodes=16, earlier_jobs=PAST))
            drains = [each.per_100_000() for each in (alone, *others)]
            return [name_of(spread, heavy), *drains, alone.percent(alone.flagged)]

        heads = ["Spread, tails", "Alone", "Alone, past", "4 GPUs", "4 nodes", "64 nodes", "16 nodes, past", "Warned"]
        table("Healthy nodes drained, in 100,000", heads, (row(*fleet) for fleet in FLEETS))

    def detection(self) -> None:
        def row(name: str, trials: int, **scenario: float) -> list[str]:
            return [name, *(self.run(trials, loss=loss, **scenario).detected() for loss in LOSSES)]

        heads = [f"{loss:.0%} slow" for loss in LOSSES]
        fleets = [(0.005, 0), (0.01, 0), (0.02, 0), (0.04, 0), (0.02, 1), (0.04, 1)]
        for title, trials, scenario in (
            ("7 peers and a past", 2000, {"earlier_jobs": PAST}),
            ("7 peers and no past", 10_000, {}),
            ("127 peers on 16 nodes, and no past", 1000, {"nodes": 16}),
        ):
            rows = (row(name_of(s, heavy), trials, spread=s, heavy_tails=heavy, **scenario) for s, heavy in fleets)
            table(f"Slow GPUs drained (and flagged), with {title}", ["Spread, tails", *heads], rows)

    def other_rules(self) -> None:
        def row(gap: int) -> list[str]:
            run = functools.partial(self.run, tolerance=gap - LEEWAY)
            healthy = [run(100_000, spread=s, heavy_tails=h) for s, h in ((0.02, 0), (0.03, 0), (0.02, 1))]
            slow = [run(20_000, loss=loss) for loss in (0.15, 0.2)]
            return [f"{gap}%", *(c.per_100_000() for c in healthy), *(c.percent(c.drained) for c in slow)]

        heads = ["Peers alone drain at", "2%, normal", "3%, normal", "2%, heavy", "15% slow", "20% slow"]
        table("Other rules", heads, map(row, (8, 10, 12, 14, 16, 20)))

    def other_checks(self) -> None:
        def row(name: str, **scenario: float | str) -> list[str]:
            healthy = [self.run(20_000, earlier_jobs=PAST, spread=s, **scenario) for s in (0.02, 0.04)]
            slow = [self.run(1000, earlier_jobs=PAST, loss=loss, **scenario) for loss in (0.1, 0.2, 0.3, 0.8)]
            return [name, *(c.per_100_000() for c in healthy), *(c.percent(c.drained) for c in slow)]

        cases: dict[str, dict[str, float | str]] = {
            "`memory`": {"check": "memory"},
            "`burn`, noise 0.5%": {"check": "burn", "noise": 0.005},
            "`nvlink`, noise 2%": {"check": "nvlink", "noise": 0.02},
            "`minigpt`, noise 1%": {"check": "minigpt", "noise": 0.01},
            "`gemm`, noise 1%": {"noise": 0.01},
            "`gemm`, 1 run in 1,000 disturbed": {"disturbed": 0.001},
        }
        heads = ["Check", "2%, normal", "4%, normal", "10% slow", "20% slow", "30% slow", "A drill"]
        table("Other checks, and more noise", heads, (row(name, **scenario) for name, scenario in cases.items()))


def simulation(build: Path, tolerance: int | None) -> bool:
    simulator = Simulator(build, tolerance)
    met = simulator.targets()
    simulator.other_rules()
    simulator.false_drains()
    simulator.detection()
    simulator.other_checks()
    return met
