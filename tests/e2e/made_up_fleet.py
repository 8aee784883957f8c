"""Metrics of nodes that do not exist, written into a real Prometheus's storage.

All GPUs train at their power cap, save for the faults planted in the first jobs. Each job has two nodes.
As a script, it fills FOLDER/data up to the present, and prints that time.
"""

import argparse
import math
import random
import time
from collections import defaultdict
from pathlib import Path

from programs import execute

FIRST_JOB = 4700
# By job, from the first; the job before them is healthy.
PLANTED = [
    "thermal-throttling",
    "memory-leak",
    "periodic-stalls",
    "lagging-gpu",
    "input-bottleneck",
    "near-oom",
    "idle-job",
    "blocked-job",
]
DRAIN_REASON = "sanity: gemm gpu3 slow 512 TFLOP/s, peers 716 (job 4690)"
GIB = 2**30
FAMILIES = {
    "busy": ("sanity_gpu_utilization_ratio", "", 1),
    "sm": ("sanity_gpu_sm_activity_ratio", "", 1),
    "tensor": ("sanity_gpu_tensor_activity_ratio", "", 1),
    "celsius": ("sanity_gpu_temperature_celsius", "", 1),
    "mhz": ("sanity_gpu_sm_clock_hertz", "", 1e6),
    "watts": ("sanity_gpu_power_watts", "", 1),
    "limit": ("sanity_gpu_power_limit_watts", "", 1),
    "gib": ("sanity_gpu_memory_used_bytes", "", GIB),
    "usable": ("sanity_gpu_memory_usable_bytes", "", GIB),
    "thermal": ("sanity_gpu_clock_event", ',reason="sw_thermal"', 1),
    "capped": ("sanity_gpu_clock_event", ',reason="power_cap"', 1),
    "up": ("sanity_gpu_up", "", 1),
}
WORKING = {"busy": 0.97, "sm": 0.85, "tensor": 0.6, "celsius": 68, "mhz": 1560, "watts": 685, "gib": 104, "capped": 1}
RESTING = {"busy": 0, "sm": 0, "tensor": 0, "celsius": 34, "mhz": 345, "watts": 76, "capped": 0}


def gpu_state(fault, chosen, age):
    """`age` runs from 0 to 1. A fault of one GPU is planted in the chosen one."""
    state = WORKING | {"limit": 700, "usable": 140, "thermal": 0, "up": 1}
    if fault == "thermal-throttling" and chosen:
        state["celsius"] = min(88, 68 + max(0, age - 0.35) * 70)
        if age > 0.62:
            state |= {"thermal": 1, "capped": 0, "mhz": max(1425, 1560 - (age - 0.62) * 2500), "watts": 590}
    elif fault == "memory-leak":
        state["gib"] = 70 + 56 * age
    elif fault == "periodic-stalls" and age * 9 % 1 > 0.85:
        state |= RESTING | {"celsius": 55, "mhz": 1980, "watts": 130}
    elif fault == "lagging-gpu" and chosen:
        state |= {"mhz": 1110, "watts": 440, "celsius": 55, "capped": 0}
    elif fault == "input-bottleneck":
        state |= {"busy": 0.31, "sm": 0.25, "tensor": 0.17, "celsius": 48, "mhz": 1980, "watts": 290, "capped": 0}
    elif fault == "near-oom":
        state["gib"] = 138.5
    elif fault == "idle-job" and age > 0.6:
        state |= RESTING
    elif fault == "blocked-job" and age > 0.6:
        state |= RESTING | {"busy": 1, "sm": 0.12, "celsius": 40, "mhz": 1980, "watts": 128}
    elif fault == "no job":
        state |= RESTING | {"gib": 0}
    return state


class MadeUpFleet:
    def __init__(self, end, seconds, step):
        self.times = range(end - seconds, end + 1, step)
        self.lines = defaultdict(list)
        self.random = random.Random(1)

    def add(self, name, labels, values, times=None):
        samples = zip(times or self.times, values, strict=False)
        self.lines[name].append("".join(f"{name}{{{labels}}} {value} {when}\n" for when, value in samples))

    def add_constant(self, name, labels, value=1, times=None):
        self.add(name, labels, [value] * len(self.times), times)

    def add_gpu(self, labels, fault, chosen, families):
        states = [gpu_state(fault, chosen, at / (len(self.times) - 1)) for at in range(len(self.times))]
        for key in families:
            name, more, scale = FAMILIES[key]
            values = [state[key] * scale for state in states]
            if key in ("sm", "tensor", "celsius", "mhz", "watts"):
                own, phase = 1 + self.random.uniform(-0.02, 0.02), self.random.uniform(0, 6)
                swings = [0.008 * math.sin(at / 11 + phase) + self.random.gauss(0, 0.003) for at in range(len(values))]
                values = [f"{value * (own + swing):.4g}" for value, swing in zip(values, swings, strict=True)]
            self.add(name, labels + more, values)

    def add_host(self, labels, fault):
        busy = {"input-bottleneck": 0.97, "no job": 0.01}.get(fault, 0.3)
        for mode, share in (("user", busy), ("iowait", 0.005), ("idle", 0.995 - busy)):
            seconds = [round(96 * share * (when - self.times[0])) for when in self.times]
            self.add("sanity_node_cpu_seconds_total", f'{labels},mode="{mode}"', seconds)
        self.add_constant("sanity_node_memory_bytes", labels, 2048 * GIB)
        self.add_constant("sanity_node_memory_available_bytes", labels, 1200 * GIB)
        self.add_constant("sanity_monitor_info", labels)
        self.add_constant("sanity_monitor_source_up", f'{labels},source="gpu"')

    def add_run(self, labels, job, verdict, age):
        first = round(age * (len(self.times) - 1))
        run = f'{labels},stage="prolog",verdict="{verdict}",slurm_job="{job}",restart="0"'
        self.add_constant("sanity_stage_start_timestamp_seconds", run, self.times[first], self.times[first : first + 2])
        return self.times[first:]

    def add_watch(self, cluster, node, job, stall=None, straggler=None):
        """What the node that gathers a job exports. A stall is its labels, its first sample and the one after its last.
        A straggler is its labels and its first sample."""
        own = f'cluster="{cluster}",slurm_job="{job}",user="user{(job - FIRST_JOB) % 7}"'
        samples = range(len(self.times))
        stalled = samples[stall[1] : stall[2]] if stall else range(0)
        slowed = samples[straggler[1] :] if straggler else range(0)
        paused = [self.times.step * len([each for each in stalled if each <= at]) for at in samples]
        steps = [(1.5 if at in slowed else 1.25) + 0.01 * math.sin(at) for at in samples[:-1]]
        steps.append(1.5 if straggler else 1.25)
        figures = {
            "watched_ranks": [16 for _ in samples],
            "unwatched_ranks": [0 for _ in samples],
            "step_seconds": steps,
            "operations_per_second": [0 if at in stalled else 60 / steps[at] for at in samples],
            "waiting_ratio": [0.35 if at in slowed else 0.22 for at in samples],
            "pause_seconds": [paused[at] if at in stalled else 0 for at in samples],
            "stalled": [int(at in stalled) for at in samples],
            "stalls_total": [int(seconds > 0) for seconds in paused],
            "stalled_seconds_total": paused,
        }
        for name, values in figures.items():
            self.add(f"sanity_job_{name}", f'{own},node="{node}"', values)
        if stall:
            times = [self.times[at] for at in stalled]
            self.add("sanity_job_stall_duration_seconds", f"{own},{stall[0]}", paused[stalled[0] :], times)
        if straggler:
            labels, times = f"{own},{straggler[0]}", self.times[straggler[1] :]
            self.add_constant("sanity_job_straggler_slowness_ratio", labels, 0.25, times)
            self.add_constant("sanity_job_straggler_cost_ratio", labels, 1 / 6, times)
            lost = [16 * (when - times[0]) / 6 for when in times]
            self.add("sanity_job_straggler_lost_gpu_seconds", labels, lost, times)

    def add_cluster(self, cluster, count, drains, families=tuple(FAMILIES), planted=tuple(PLANTED)):
        """Nodes gpu1 and so on. `drains` has reasons by the node's number."""
        for number in range(1, count + 1):
            labels = f'cluster="{cluster}",node="gpu{number:0{len(str(count))}}"'
            job = (number - 1) // 2
            fault = "no job" if number in drains else planted[job - 1] if 0 < job <= len(planted) else None
            self.add_host(labels, fault)
            for gpu in range(8):
                self.add_gpu(f'{labels},gpu="{gpu}"', fault, number % 2 == 1 and gpu == 5, families)
            if number in drains:
                ours = drains[number].startswith("sanity: ")
                times = self.add_run(labels, 4690, "slow", 0.3) if ours else self.times
                drain = f'{labels},by="{"sanity-check" if ours else "other"}",reason="{drains[number]}"'
                self.add_constant("sanity_drain_timestamp_seconds", drain, times[0], times)
                self.add_constant("sanity_slurm_node_info", f'{labels},state="drained"')
                continue
            self.add_constant("sanity_slurm_node_info", f'{labels},state="allocated"')
            self.add_run(labels, FIRST_JOB + job, "pass", 0.02)
            tenant = f'{labels},slurm_job="{FIRST_JOB + job}",user="user{job % 7}"'
            self.add_constant("sanity_node_job_info", tenant)
            for gpu in range(8):
                self.add_constant("sanity_gpu_job_info", f'{tenant},gpu="{gpu}"')

    def store(self, folder):
        """Returns the folder for Prometheus's --storage.tsdb.path."""
        with (folder / "metrics.txt").open("w") as text:
            for lines in self.lines.values():
                text.writelines(lines)
            text.write("# EOF\n")
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h", "--quiet"]
        execute(*backfill, folder / "metrics.txt", folder / "data")
        (folder / "metrics.txt").unlink()
        return folder / "data"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for option, default in (("--nodes", 24), ("--hours", 6), ("--step", 60), ("--patterns", len(PLANTED))):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    fleet = MadeUpFleet(int(time.time()), 3600 * options.hours, options.step)
    drains = {options.nodes - 1: DRAIN_REASON, options.nodes: "replace the power supply"}
    fleet.add_cluster("made-up", options.nodes, drains, planted=PLANTED[: options.patterns])
    fleet.store(options.folder)
    print(fleet.times[-1])
