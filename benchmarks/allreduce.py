#!/usr/bin/env python3
"""Measures the allreduce check against nccl-tests, two processes sharing one GPU, and exits 1 if 10% apart.

They talk over loopback sockets and wait for their time slices, so the figures say nothing of NVLink or InfiniBand.
"""

import argparse
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
from pathlib import Path

RANKS = 2
TOLERANCE_PERCENT = 10
# NCCL lets ranks share a GPU only if they seem to be on different hosts, and then uses sockets.
NCCL = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket", "NCCL_RAS_ENABLE": "0"}


def start_worker(program: Path, rank: int, listener: socket.socket) -> "subprocess.Popen[str]":
    """A worker takes its listener on descriptor 4, and reports on 3."""
    return subprocess.Popen(
        ["bash", "-c", f'exec "$0" 4<&{listener.fileno()} 3>&1 1>&2', str(program)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[listener.fileno()],
        env=os.environ | NCCL | {"NCCL_HOSTID": f"node{rank}"},
        text=True,
    )


def run_check(program: Path, size: int, iterations: int) -> float:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(RANKS)]
    endpoints = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    rendezvous = {"endpoints": endpoints, "token": secrets.token_hex()}
    workers = [start_worker(program, rank, listener) for rank, listener in enumerate(listeners)]
    try:
        for rank, worker in enumerate(workers):
            order = {
                "checks": ["allreduce"],
                "selection": {"kind": "cuda"},
                "settings": {"allreduce.size": size, "allreduce.iterations": iterations},
                "team": {"size": RANKS, "rank": rank, "rendezvous": rendezvous},
            }
            print(json.dumps(order), file=worker.stdin, flush=True)
            listeners[rank].close()
        results = [json.loads(worker.communicate(timeout=120)[0].splitlines()[-1])["measurement"] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    for found in results:
        if found["outcome"] != "verified":
            sys.exit(f"the check ended as {found['outcome']}: {found['detail']}")
    return float(statistics.mean(found["figures"]["busbw_gb_per_s"] for found in results))


def run_nccl_tests(program: Path, size: int, iterations: int) -> float:
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    command += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    for rank in range(RANKS):
        command += ["-n", "1", "env", f"NCCL_HOSTID=node{rank}", "NCCL_TESTS_DEVICE=0", str(program)]
        command += ["-b", str(size), "-e", str(size), "-n", str(iterations), "-w", "2", ":"]
    done = subprocess.run(command[:-1], env=os.environ | NCCL, capture_output=True, text=True, timeout=120, check=False)
    for line in done.stdout.splitlines():
        if "Avg bus bandwidth" in line:
            return float(line.split(":")[1].split()[0])
    sys.exit(f"{program} exited {done.returncode}: {done.stdout[-500:]}{done.stderr[-500:]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("all_reduce_perf", type=Path, help="from nccl-tests, built with MPI=1")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--mebibytes", type=int, default=64)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    worker = options.build / "libexec/sanity-check/collective-cuda"
    for program in (worker, options.all_reduce_perf):
        if not program.is_file():
            parser.error(f"there is no {program}")
    if min(options.mebibytes, options.iterations, options.runs) < 1:
        parser.error("sizes and counts begin at 1")

    # They alternate, to share any drift.
    ours, theirs = [], []
    for _ in range(options.runs):
        theirs.append(run_nccl_tests(options.all_reduce_perf.resolve(), options.mebibytes << 20, options.iterations))
        ours.append(run_check(worker, options.mebibytes << 20, options.iterations))
    for name, rates in (("nccl-tests", theirs), ("sanity-check", ours)):
        print(f"{name}: {statistics.median(rates):.3f} GB/s busbw ({min(rates):.3f} to {max(rates):.3f})")
    percent = 100 * (statistics.median(ours) / statistics.median(theirs) - 1)
    met = abs(percent) <= TOLERANCE_PERCENT
    print(f"difference {percent:+.1f}%, within {TOLERANCE_PERCENT}%: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
