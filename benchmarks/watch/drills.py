#!/usr/bin/env python3
"""Drills of `--sanity-check-watch` with real PyTorch jobs, on a throwaway cluster. Run it as root, with a GPU.

Each run has a cluster of its own, with the product's default limits, so several can run at once. All their ranks share
the GPU in time slices, though, so each slows the others' steps. Exits 1 if a target is missed.
"""

import argparse
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hang_drills import KINDS, USUAL_FAULTS, hangs
from watched_job import MODES, RANKS, SETBACKS, START_SECONDS, Testbed, WatchedJob, start_testbed

MOST_RESTART_SECONDS = 60
MOST_STRAGGLER_STEPS = 30
# The longest comes early, before the watch can have got used to long ones.
PAUSES = ["checkpoint:5", "compile", "checkpoint:60", "recompile", "evaluate:15", "checkpoint:30", "checkpoint:10"]


def run_scene(bed: Testbed, scene: Callable[[Testbed, WatchedJob], bool], mode: str, watch: str, *train: str) -> bool:
    job = None
    try:
        job = WatchedJob(bed, mode, watch, *train)
        job.wait_for_steps()
        bed.record(f"job {job.id} ({mode}) makes steps")
        return scene(bed, job)
    except SETBACKS as error:
        bed.record_setback(mode, error, job)
        return False


def cut_link_and_wait(bed: Testbed, job: WatchedJob) -> bool:
    job.wait_for("a checkpoint", lambda: job.events(0, "saved"), 30)
    job.wait_for_steps()
    job.wait_until_seen_healthy()
    node = job.process(bed.options.rank)["node"]
    bed.cluster.fault(node, "cut-link")
    cut = time.time()
    bed.record(f"cut the link of {node} at step {job.step()}")

    def runs_again() -> bool:
        return len(job.job.runs) > 1

    job.wait_for("the script to run again", runs_again, bed.options.time_limit, restart=1)
    again = time.time() - cut
    bed.record(f"the script runs again after {again:.1f} s, on {job.job.runs[1].nodes}")
    resumed = job.wait_for("the checkpoint to load", lambda: job.events(0, "resumed"), START_SECONDS, restart=1)[0]
    stepped = job.wait_for("a step", lambda: job.events(0, "step", resumed["time"]), 60, restart=1)[0]
    saved = [event["step"] for event in job.events(0, "saved") if event["time"] < resumed["time"]][-1]
    nodes = [job.process(rank)["node"] for rank in range(RANKS)]
    drained = bed.cluster.drained()
    passed = (
        again <= MOST_RESTART_SECONDS and resumed["step"] == saved and node not in nodes and list(drained) == [node]
    )
    bed.record(
        f"its output:\n{job.output()[-4000:]}\ndrained: {drained}\n"
        f"{'passed' if passed else 'FAILED'}: ran again after {again:.1f} s, resumed from step {resumed['step']}"
        f" (the last checkpoint was of {saved}), and had made a step after {stepped['time'] - cut:.1f} s",
        passed=passed,
        seconds_to_script=again,
        seconds_to_step=stepped["time"] - cut,
        drained=drained,
        **job.evidence(),
    )
    return passed


def restart(options: argparse.Namespace) -> bool:
    with start_testbed(options, RANKS + 1, default_timers=True) as bed:
        return run_scene(bed, cut_link_and_wait, "ddp", "restart", "--pauses=checkpoint:0", "--pause-every=4")


def leave_alone(bed: Testbed, job: WatchedJob) -> bool:
    stragglers: dict[int, object] = {}
    # A pause that begins just before the end is not cut short.
    deadline = time.monotonic() + bed.options.seconds + 120
    while not job.has_ended() and len(job.job.runs) == 1 and time.monotonic() < deadline:
        for named in job.ask().get("stragglers", []):
            if named["place"]["rank"] not in stragglers:
                stragglers[named["place"]["rank"]] = named
                bed.record(f"job {job.id}: a straggler is named at step {job.step()}: {named}")
        if len(job.answers) % 30 == 0:
            headline = job.answers[-1].get("headline")
            bed.record(f"job {job.id} is at step {job.step()}: {headline}", **job.evidence())
        time.sleep(2)
    pauses: dict[int, tuple[float, str]] = {}
    for pause in (pause for rank in range(RANKS) for pause in job.events(rank, "pause")):
        pauses[pause["number"]] = max(pauses.get(pause["number"], (0, "")), (pause["seconds"], pause["kind"]))
    state, restarts, drained = job.job.state, job.job.restarts, bed.cluster.drained()
    watched = sum(answer.get("ranks") == RANKS for answer in job.answers)
    failed_compiles = sum(len(job.events(rank, "compile-failed")) for rank in range(RANKS))
    # A job that nothing watched would not be ended either.
    passed = state == "COMPLETED" and not (restarts or drained or failed_compiles) and 2 * watched > len(job.answers)
    bed.record(
        f"job {job.id}'s output:\n{job.output()[-2000:]}\n"
        f"pauses: {', '.join(f'{kind} {seconds:.0f} s' for seconds, kind in pauses.values())}\n"
        f"job {job.id} {'passed' if passed else 'FAILED'}: {state} after {job.step()} steps and {restarts} restarts;"
        f" all ranks reported in {watched} of {len(job.answers)} answers; failed compilations: {failed_compiles};"
        f" stragglers: {sorted(stragglers)}; drained: {drained}",
        passed=passed,
        stragglers=stragglers,
        **job.evidence(),
    )
    return passed


def healthy(options: argparse.Namespace) -> bool:
    train = [f"--seconds={options.seconds}", "--log-every=10", f"--pause-every={options.seconds / 20}"]
    # In this order, an interruption takes the cluster down, which ends the threads.
    with ThreadPoolExecutor(len(options.modes)) as pool, start_testbed(options, RANKS * len(options.modes)) as bed:
        scenes = [
            pool.submit(run_scene, bed, leave_alone, mode, "restart", *train, "--pauses", *options.pauses)
            for mode in options.modes
        ]
        passed = sum(scene.result() for scene in scenes)
        bed.record(f"{passed} of {len(scenes)} jobs were watched to their end, and left alone")
    return passed == len(scenes)


def slow_one_rank(bed: Testbed, job: WatchedJob) -> bool:
    job.wait_for_steps(readings=50)
    before = job.wait_until_seen_healthy()
    rank, percent = bed.options.rank, bed.options.percent
    began = job.order(rank, f"slow {percent}")
    bed.record(
        f"rank {rank} takes {percent:g}% longer over its {1000 * began['work_seconds']:.0f} ms of work, in steps of"
        f" {1000 * before['step_seconds']:.0f} ms; stragglers before that: {before['stragglers']}"
    )

    def named() -> list[int]:
        ranks = [straggler["place"]["rank"] for straggler in job.ask().get("stragglers", [])]
        return ranks if rank in ranks else []

    ranks = job.wait_for("the straggler to be named", named, bed.options.time_limit)
    steps, seconds = job.step(rank) - began["step"], job.answers[-1]["answered"] - began["time"]
    passed = steps <= MOST_STRAGGLER_STEPS and ranks == [rank] and not before["stragglers"]
    time.sleep(3)  # for the line in the job's output
    bed.record(
        f"{job.describe()}\nits output:\n{job.output()[-2000:]}\n"
        f"{'passed' if passed else 'FAILED'}: ranks {ranks} were named after {steps} steps and {seconds:.1f} s",
        passed=passed,
        steps=steps,
        **job.evidence(),
    )
    return bool(passed)


def straggler(options: argparse.Namespace) -> bool:
    # A host that runs ahead of its GPU would hide its delay.
    with start_testbed(options, RANKS) as bed:
        return run_scene(bed, slow_one_rank, "ddp", "report", "--log-every=1", f"--load-ms={options.load_ms}")


def show_a_sleep(bed: Testbed, job: WatchedJob) -> bool:
    time.sleep(4)
    before = job.ask()
    bed.record(f"while it trains:\n{job.describe()}", **job.evidence())
    job.order(bed.options.rank, "sleep")
    time.sleep(bed.options.seconds)
    during = job.ask()
    bed.record(f"while rank {bed.options.rank} sleeps:\n{job.describe()}", **job.evidence())
    job.withdraw(bed.options.rank)
    job.wait_for_steps(30)
    time.sleep(2)
    bed.record(f"its output:\n{job.job.output[-4000:]}")
    culprits = [culprit["rank"] for culprit in during.get("culprits", [])]
    return (before.get("hang"), during.get("hang"), culprits) == ("none", "host", [bed.options.rank])


def show(options: argparse.Namespace) -> bool:
    with start_testbed(options, RANKS) as bed:
        return run_scene(bed, show_a_sleep, options.mode, "report")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True, dest="command")

    def add(run: Callable[[argparse.Namespace], bool], what: str, one_rank: bool = False) -> argparse.ArgumentParser:
        command = commands.add_parser(run.__name__, help=what, description=what)
        command.set_defaults(run=run)
        command.add_argument("--output", type=Path, help="gets JSON lines, with the logs and jobs' output beside it")
        command.add_argument("--python", default=sys.executable, help="one that has PyTorch")
        command.add_argument("--train", default="", metavar="OPTIONS", help="more for train.py")
        command.add_argument("--sbatch", default="", metavar="OPTIONS", help="more for sbatch")
        if one_rank:
            command.add_argument("--rank", type=int, choices=range(RANKS), default=2, help="that has the fault")
        return command

    command = add(hangs, "plant faults, and time how soon their rank and kind are named")
    command.add_argument("--drills", type=int, default=100)
    command.add_argument("--jobs", type=int, default=4, help="that run at once")
    command.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    command.add_argument("--faults", nargs="+", choices=KINDS, default=USUAL_FAULTS)
    command.add_argument("--seed", type=int, default=1)
    command.add_argument("--time-limit", type=float, default=540, help="seconds after which no drill begins")

    command = add(restart, "cut a link, and time the job's return on other nodes", one_rank=True)
    command.add_argument("--time-limit", type=float, default=120, help="seconds to wait for that")

    command = add(healthy, "train with pauses under `restart`, which must leave the jobs alone")
    command.add_argument("--seconds", type=float, default=600, help="of training, pauses included")
    command.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    command.add_argument("--pauses", nargs="+", default=PAUSES, help="as train.py takes them")

    command = add(straggler, "slow one rank, and count the steps until it is named", one_rank=True)
    command.add_argument("--percent", type=float, default=30)
    command.add_argument("--load-ms", type=float, default=100, help="of each rank's own work in a step")
    command.add_argument("--time-limit", type=float, default=45, help="seconds to wait for that")

    command = add(show, "print what the watch says of a healthy job, and of a rank that sleeps", one_rank=True)
    command.add_argument("--mode", choices=MODES, default="ddp")
    command.add_argument("--seconds", type=float, default=6, help="that the rank sleeps")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is taken down
    return 0 if options.run(options) else 1


if __name__ == "__main__":
    sys.exit(main())
