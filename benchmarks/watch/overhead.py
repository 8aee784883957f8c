#!/usr/bin/env python3
"""What the watch's library adds to an NCCL operation and to a DDP step. It needs a GPU and PyTorch, and no Slurm.

Fresh pairs of ranks, joined over loopback, take turns with and without the library. Each times the host's call of a
small all-reduce, in bursts too short to fill a queue, and then whole steps. The ranks share the GPU in time slices, so
a step's time is far noisier than the call's. Exits 1 if the target is missed, or if the library did not count.
"""

# mypy: disable-error-code="import-not-found"
import argparse
import json
import multiprocessing
import os
import statistics
import struct
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

MOST_MICROSECONDS = 5
RANKS = 2
BURST = 16
# The beginning of core/protocol/rank_memory.hpp's RankMemory, as far as operations_used.
MEMORY_NAME, MEMORY_HEAD = "/memfd:sanity-check-watch:", struct.Struct("<Q3iIQ")


class Figures(NamedTuple):
    call_us: float
    step_ms: float
    operations_in_step: float
    made: int
    counted: int | None  # by the library, if it has its memory


class Pair(NamedTuple):
    watched: bool
    ranks: list[tuple[BaseProcess, Connection]]


def operations_counted() -> int | None:
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith(MEMORY_NAME):
                with link.open("rb") as memory:
                    return int(MEMORY_HEAD.unpack(memory.read(MEMORY_HEAD.size))[-1])
    return None


def run_rank(parent: Connection, rank: int, store: Path, library: Path | None, options: argparse.Namespace) -> None:
    """All ranks import PyTorch at once, which takes longest. None touches the GPU before its turn."""
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_NET="Socket", NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    os.environ.update(RANK=str(rank), OMP_NUM_THREADS="1")
    for name in ("NCCL_PROFILER_PLUGIN", "SANITY_CHECK_WATCH"):
        os.environ.pop(name, None)
    if library:
        os.environ.update(NCCL_PROFILER_PLUGIN=str(library), SANITY_CHECK_WATCH="0")
    import torch
    import torch.distributed as dist
    from training_modes import DataParallel, make_batch

    parent.send(None)
    parent.recv()
    on_gpu = options.device == "cuda"
    device = torch.device("cuda:0" if on_gpu else "cpu")
    backend, device_id = ("nccl", device) if on_gpu else ("gloo", None)
    dist.init_process_group(backend, f"file://{store}", rank=rank, world_size=RANKS, device_id=device_id)
    operations_made = dist.group.WORLD._get_sequence_number_for_group
    small, training = torch.zeros(256, device=device), DataParallel(device)

    def time_burst() -> list[float]:
        seconds = []
        for _ in range(BURST):
            began = time.perf_counter()
            dist.all_reduce(small)
            seconds.append(time.perf_counter() - began)
        small[0].item()
        return seconds[1:]  # the first finds NCCL's threads asleep

    def time_step() -> float:
        began = time.perf_counter()
        training.step(make_batch(0, device)).item()
        return time.perf_counter() - began

    for _ in range(3):
        time_burst()
        time_step()
    first, counted_before = operations_made(), operations_counted()
    calls = [seconds for _ in range(options.bursts) for seconds in time_burst()]
    before_steps = operations_made()
    steps = [time_step() for _ in range(options.steps)]
    last, counted = operations_made(), operations_counted()
    parent.send(
        Figures(
            call_us=1e6 * statistics.median(calls),
            step_ms=1e3 * statistics.median(steps),
            operations_in_step=(last - before_steps) / options.steps,
            made=last - first,
            counted=None if counted is None else counted - (counted_before or 0),
        )
    )
    parent.recv()  # the other rank may still need this one


def start_pair(watched: bool, store: Path, options: argparse.Namespace) -> Pair:
    pair = Pair(watched, [])
    for rank in range(RANKS):
        ours, theirs = multiprocessing.Pipe()
        arguments = (theirs, rank, store, options.library.resolve() if watched else None, options)
        process = multiprocessing.get_context("spawn").Process(target=run_rank, args=arguments, daemon=True)
        process.start()
        theirs.close()
        pair.ranks.append((process, ours))
    return pair


def wait_for(rank: Connection, seconds: float) -> None:
    if not rank.poll(seconds):
        raise TimeoutError(f"a rank said nothing for {seconds} s")


def measure(pair: Pair) -> list[Figures]:
    """Gives the pair its turn, and ends it."""
    try:
        for _, rank in pair.ranks:
            rank.send(None)
        for _, rank in pair.ranks:
            wait_for(rank, 40)
        return [rank.recv() for _, rank in pair.ranks]
    finally:
        for process, _ in pair.ranks:
            process.kill()
        for process, _ in pair.ranks:
            process.join()


def compare(name: str, unit: str, plain: list[float], watched: list[float]) -> float:
    without, with_it = (
        f"{statistics.median(runs):.2f} {unit} ({min(runs):.2f} to {max(runs):.2f})" for runs in (plain, watched)
    )
    added = statistics.median(watched) - statistics.median(plain)
    print(f"{name}: {without} without, {with_it} with the library: {added:+.2f} {unit}")
    return added


def summarise(plain: list[Figures], watched: list[Figures]) -> bool:
    print(f"medians of {len(plain)} ranks without and {len(watched)} with, and the least and most of a rank")
    added_us = compare("a call", "us", [rank.call_us for rank in plain], [rank.call_us for rank in watched])
    added_ms = compare("a step", "ms", [rank.step_ms for rank in plain], [rank.step_ms for rank in watched])
    step_ms, operations = statistics.median(rank.step_ms for rank in plain), plain[0].operations_in_step
    print(
        f"a step has {operations:g} operations, so their calls gain {operations * added_us:.1f} us, which is"
        f" {operations * added_us / 1000 / step_ms:.3%} of it; the steps themselves differ by {added_ms / step_ms:+.1%}"
    )
    counts = all(rank.counted == rank.made for rank in watched) and all(rank.counted is None for rank in plain)
    print("the library counted every operation" if counts else "FAILED: the library's counts are not PyTorch's")
    return counts and added_us <= MOST_MICROSECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="libnccl-profiler-sanity.so")
    parser.add_argument("--rounds", type=int, default=4, help="each has a pair with the library and one without")
    parser.add_argument("--bursts", type=int, default=20)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--time-limit", type=float, default=48, help="seconds after which no round begins")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="the CPU only tries this script")
    parser.add_argument("--output", type=Path, help="gets a line of JSON for each rank")
    options = parser.parse_args()
    if not options.library.is_file():
        parser.error(f"{options.library} is not a file")

    deadline = time.monotonic() + options.time_limit
    results: dict[bool, list[Figures]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        # Without, with, with, without: a drift then weighs on both alike.
        turns = range(2 * options.rounds)
        pairs = [start_pair(turn % 4 in (1, 2), Path(folder, str(turn)), options) for turn in turns]
        for _, rank in (rank for pair in pairs for rank in pair.ranks):
            wait_for(rank, 120)
            rank.recv()
        for turn, pair in enumerate(pairs):
            if turn % 2 == 0 and turn > 0 and time.monotonic() > deadline:
                break
            try:
                ranks = measure(pair)
            except (EOFError, OSError) as error:
                print(f"a pair {'with' if pair.watched else 'without'} the library failed: {error!r}", flush=True)
                continue
            results[pair.watched] += ranks
            for figures in ranks:
                line = json.dumps({"library": pair.watched, **figures._asdict()})
                print(line, flush=True)
                if options.output:
                    with options.output.open("a") as file:
                        file.write(line + "\n")
    return 0 if all(results.values()) and summarise(results[False], results[True]) else 1


if __name__ == "__main__":
    sys.exit(main())
