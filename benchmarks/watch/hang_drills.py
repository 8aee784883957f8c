"""Faults planted in running jobs, and whether `sanity-check watch` names their rank and kind in time.

Jobs of 4 ranks train by DDP, FSDP, a pipeline or a CUDA graph. A rank sleeps, is stopped or killed, spins in a kernel,
calls a collective alone or loses its link. All ranks have made that collective's call once before, since NCCL blocks
on a lone first use before the watch can count it.
"""

import argparse
import itertools
import random
import signal
import statistics
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from watched_job import RANKS, SETBACKS, START_SECONDS, Facts, GaveUp, Testbed, WatchedJob, start_testbed

MOST_SECONDS, LEAST_SHARE = 5, 0.99
ASK_SECONDS = 8
# The kind of hang that each fault must be called.
KINDS = {
    "sleeping": "host",
    "stopped": "stopped",
    "killed": "dead-process",
    "spinning": "gpu",
    "mismatch": "mismatch",
    "cut-link": "network",
    "spinning-ahead": "gpu",
}
USUAL_FAULTS = [fault for fault in KINDS if fault != "spinning-ahead"]
FINAL_FAULTS = {"killed", "mismatch"}
LONE_CALLS = ("broadcast", "all-reduce")


class Drill(NamedTuple):
    mode: str
    fault: str
    rank: int
    delay: float
    lone_call: str  # of a mismatch


@dataclass
class Result:
    drill: Drill
    step_seconds: float  # as the watch had it before the fault
    seconds: float | None = None  # from the fault's beginning to the first right answer
    others: dict[str, float] = field(default_factory=dict)  # what else was named until then, and when first

    @property
    def right(self) -> bool:
        return self.seconds is not None and self.seconds <= MOST_SECONDS


def draw(options: argparse.Namespace) -> list[list[Drill]]:
    """The drills of each job. The modes take turns, so that a run which is cut short has some of each."""
    chance = random.Random(options.seed)
    by_mode = []
    for offset, mode in enumerate(options.modes):
        count = len(range(offset, options.drills, len(options.modes)))
        faults = [options.faults[(offset + number) % len(options.faults)] for number in range(count)]
        drills = [
            Drill(mode, fault, chance.randrange(RANKS), chance.uniform(0.2, 1.2), chance.choice(LONE_CALLS))
            for fault in faults
        ]
        chance.shuffle(drills)
        final = [drill for drill in drills if drill.fault in FINAL_FAULTS]
        others = [drill for drill in drills if drill.fault not in FINAL_FAULTS]
        jobs = len(final) or (len(others) + 5) // 6
        by_mode.append([others[job::jobs] + final[job : job + 1] for job in range(jobs)])
    return [job for turn in itertools.zip_longest(*by_mode) for job in turn if job]


def plant(job: WatchedJob, drill: Drill) -> float:
    """Returns when the fault began."""
    if drill.fault == "cut-link":
        job.cluster.fault(job.process(drill.rank)["node"], "cut-link")  # the cut is the last thing that it does
        return time.time()
    if drill.fault in {"stopped", "killed"}:
        job.signal(drill.rank, signal.SIGSTOP if drill.fault == "stopped" else signal.SIGKILL)
        return time.time()
    orders = {"sleeping": "sleep", "spinning": "spin", "spinning-ahead": "spin-ahead", "mismatch": drill.lone_call}
    return float(job.order(drill.rank, orders[drill.fault])["time"])


def undo(job: WatchedJob, drill: Drill) -> None:
    """A spinning kernel ends by itself."""
    if drill.fault == "cut-link":
        job.cluster.fault(job.process(drill.rank)["node"], "none")
    elif drill.fault == "stopped":
        with suppress(GaveUp, OSError):  # if it has died, the next drill will say so
            job.signal(drill.rank, signal.SIGCONT)
    else:
        job.withdraw(drill.rank)


def run_drill(job: WatchedJob, drill: Drill) -> Result:
    result = Result(drill, job.wait_until_seen_healthy().get("step_seconds", 0))
    time.sleep(drill.delay)
    try:
        began = plant(job, drill)
        while time.time() < began + ASK_SECONDS:
            answer = job.ask()
            seconds = round(answer["answered"] - began, 2)
            kind = answer.get("hang", "no answer")
            ranks = sorted(culprit["rank"] for culprit in answer.get("culprits", []))
            if (kind, ranks) == (KINDS[drill.fault], [drill.rank]):
                result.seconds = seconds
                break
            if kind != "none" or ranks:
                result.others.setdefault(f"{kind} {ranks}", seconds)
            time.sleep(0.1)
    finally:
        undo(job, drill)
    return result


def record(bed: Testbed, job: WatchedJob, result: Result) -> None:
    drill = result.drill
    fault = f"mismatch ({drill.lone_call})" if drill.fault == "mismatch" else drill.fault
    line = f"job {job.id} {drill.mode} {fault} rank {drill.rank}: "
    line += "MISSED" if result.seconds is None else f"{result.seconds:.1f} s{'' if result.right else ' LATE'}"
    line += "".join(f"; {named} at {seconds:.1f}" for named, seconds in result.others.items())
    facts: Facts = {**asdict(result), "drill": drill._asdict(), "right": result.right}
    if result.right and not result.others:
        bed.record(line, **facts, job=job.id, answers=job.answers[-1:])
    else:
        bed.record(line if result.right else f"{line}; {job.answers[-1].get('headline')}", **facts, **job.evidence())


class Campaign:
    def __init__(self, bed: Testbed, jobs: list[list[Drill]]) -> None:
        self.bed = bed
        self.waiting = deque(jobs)
        self.results: list[Result] = []
        self.deadline = bed.began + bed.options.time_limit

    def run_lane(self, _: int) -> None:
        while time.monotonic() < self.deadline:
            try:
                drills = self.waiting.popleft()
            except IndexError:
                return
            made = self.run_job(drills)
            # A drill that broke its job does not cost the later ones, but a job that made none is not tried again.
            if 0 < made < len(drills):
                self.waiting.append(drills[made:])

    def run_job(self, drills: list[Drill]) -> int:
        """Returns how many of them were made."""
        job, made = None, 0
        try:
            job = WatchedJob(self.bed, drills[0].mode, "report")
            job.wait_for_steps(min(START_SECONDS, self.deadline - time.monotonic()), readings=3)
            for drill in drills:
                if made:
                    job.wait_for_steps(30)  # TCP backs off while a link is cut
                if time.monotonic() > self.deadline:
                    break
                result = run_drill(job, drill)
                self.results.append(result)
                made += 1
                record(self.bed, job, result)
        except SETBACKS as error:
            self.bed.record_setback(f"{drills[0].mode}, after {made} drills", error, job)
        with suppress(*SETBACKS):
            if job:
                job.cancel()
            for node, reason in self.bed.cluster.drained().items():
                self.bed.record(f"{node} was drained, and is resumed: {reason}")
                self.bed.cluster.resume(node)
        return made


def print_row(name: str, results: list[Result]) -> None:
    seconds = [result.seconds for result in results if result.seconds is not None]
    times = f"{statistics.median(seconds):9.1f} {max(seconds):10.1f}" if seconds else f"{'-':>9} {'-':>10}"
    right, others = sum(result.right for result in results), sum(bool(result.others) for result in results)
    print(f"{name:15} {len(results):6} {right:6} {len(seconds) - right:5} {times} {others:12}")


def hangs(options: argparse.Namespace) -> bool:
    with start_testbed(options, RANKS * options.jobs) as bed, ThreadPoolExecutor(options.jobs) as pool:
        campaign = Campaign(bed, draw(options))
        try:
            list(pool.map(campaign.run_lane, range(options.jobs)))
        finally:
            campaign.deadline = 0
            results = list(campaign.results)
            print(f"{'':15} drills  right  late  median s  slowest s  other first")
            for fault in options.faults:
                print_row(fault, [result for result in results if result.drill.fault == fault])
            for mode in options.modes:
                print_row(mode, [result for result in results if result.drill.mode == mode])
            print_row("all", results)
        right = sum(result.right for result in results)
        unmade = options.drills - len(results)
        bed.record(f"right within {MOST_SECONDS} s: {right} of {len(results)}; not made: {unmade}")
    return bool(right >= LEAST_SHARE * options.drills)
