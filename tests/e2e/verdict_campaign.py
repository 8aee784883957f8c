#!/usr/bin/python3
"""How often a failed job gets the right verdict, and how soon. Run it as root, after scripts/build --tests.

Each trial draws one of the failures of failures.py, the node of a job of three that has it, and the rank that is first
to fail. Every other trial has the daemons. The clusters have Slurm's default timers and the product's default limits.
The time runs from the end of the script's srun to the verdict in the job's output. Exits 1 if a target is missed.
"""

import argparse
import os
import random
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import failures
from cluster import Cluster
from failures import FAILURES, VERDICT, Scene
from job import wait_until

MOST_SECONDS, LEAST_SHARE = 30, 0.99


class Trial(NamedTuple):
    kind: str
    node: str
    first: str
    daemons: bool


class Result(NamedTuple):
    trial: Trial
    right: bool
    seconds: float
    wrongly_drained: list
    said: str


def draw(count, kinds, seed):
    chance = random.Random(seed)
    trials = []
    for number in range(count):
        kind = kinds[number % len(kinds)]
        # With its batch host gone, a job has no script whose end could be timed.
        nodes = ["n2", "n3"] if kind == "power-cut" else ["n1", "n2", "n3"]
        node = chance.choice(nodes)
        others = [other for other in ("n1", "n2", "n3") if other != node or kind != "power-cut"]
        first = node if FAILURES[kind].cause == "program" else chance.choice(others)
        trials.append(Trial(kind, node, first, daemons=number // len(kinds) % 2 == 1))
    chance.shuffle(trials)
    return trials


def prepare(cluster):
    if cluster.altered:
        cluster.start(default_timers=True)
        settings = cluster.folder / "etc/sanity-check.conf"
        settings.write_text(re.sub(r"(?m)^limits = .*$", "", settings.read_text()))
        cluster.altered = False
    cluster.reset()
    return failures.make_up_nodes(cluster, "brake = { max_nodes = 1000; max_percent = 100; };")


def run(cluster, trial):
    failure = FAILURES[trial.kind]
    nodes = prepare(cluster)
    if trial.daemons:
        cluster.start_daemons()
    job = failures.submit(cluster, failure, "--nodelist=n[1-3]")
    failure.plant(Scene(cluster, job, trial.node, nodes[trial.node]))
    failures.fail(job, trial.first)
    said = wait_until("a verdict", lambda: VERDICT.search(job.output))[0]
    seconds = time.time() - float(cluster.read(f"ended-{job.id}"))
    verdict = failures.verdict_of(job)
    expected = [trial.node] if failure.drains else []
    if trial.kind != "power-cut":
        job.wait()
    drained = list(cluster.drained())
    right = (
        verdict["cause"] == failure.cause
        and verdict["nodes"] == ([trial.node] if failure.names_node else [])
        and re.search(failure.evidence, verdict["evidence"]) is not None
        and set(expected) <= set(drained)
    )
    return Result(trial, right, seconds, sorted(set(drained) - set(expected)), said)


def run_share(number, trials):
    cluster = Cluster(f"/var/tmp/sanity-check-campaign-{os.getpid()}-{number}")
    results = []
    try:
        while trials:
            trial = trials.pop()
            try:
                results.append(run(cluster, trial))
            except AssertionError as error:
                cluster.altered = True
                results.append(Result(trial, False, float("inf"), [], str(error)[:300]))
            if not results[-1].right or results[-1].wrongly_drained:
                print(results[-1], flush=True)
    finally:
        cluster.stop()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=308)
    parser.add_argument("--clusters", type=int, default=2, help="that run side by side")
    parser.add_argument("--kinds", nargs="+", choices=FAILURES, default=list(FAILURES))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials = draw(options.trials, options.kinds, options.seed)
    with ThreadPoolExecutor(options.clusters) as pool:
        shares = pool.map(lambda number: run_share(number, trials), range(options.clusters))
        results = [result for share in shares for result in share]

    print(f"{'failure':28} {'cause':13} trials  right  in time  median s  slowest s")
    for kind in options.kinds:
        own = [result for result in results if result.trial.kind == kind]
        seconds = [result.seconds for result in own] or [0]
        print(
            f"{kind:28} {FAILURES[kind].cause:13} {len(own):6} {sum(result.right for result in own):6}"
            f" {sum(result.seconds <= MOST_SECONDS for result in own):8}"
            f" {statistics.median(seconds):9.1f} {max(seconds):10.1f}"
        )
    good = sum(result.right and result.seconds <= MOST_SECONDS for result in results)
    drained = sum(len(result.wrongly_drained) for result in results)
    print(f"right and within {MOST_SECONDS} s: {good} of {len(results)}; good nodes drained: {drained}")
    return int(good < LEAST_SHARE * len(results) or drained > 0)


if __name__ == "__main__":
    sys.exit(main())
