"""train.py as a watched job on a throwaway cluster, and what its ranks and `sanity-check watch` say of it."""

# mypy: disable-error-code="import-not-found"
import argparse
import json
import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any, TypeVar

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/e2e"))
from cluster import Cluster
from job import ENDED, SCRIPT_OUTPUT

RANKS = 4
MODES = ("ddp", "fsdp", "pipeline", "graphs")
START_SECONDS = 120
# Every node would give its job the same core of this machine.
NO_PINNING = {"cgroup.conf": "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n"}
RANK_SCRIPT = """\
export RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_NTASKS OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=data0
# NCCL lets ranks share a GPU only if they seem to be on different hosts.
export NCCL_HOSTID=$SLURMD_NODENAME NCCL_SOCKET_IFNAME=data0 NCCL_NET=Socket NCCL_DEBUG=${NCCL_DEBUG:-WARN}
caches=$HOME/caches/$SLURMD_NODENAME
export TORCHINDUCTOR_CACHE_DIR=$caches/inductor TRITON_CACHE_DIR=$caches/triton TORCHINDUCTOR_COMPILE_THREADS=1
# A PyTorch that was installed without its bytecode would be compiled at every start.
export PYTHONPYCACHEPREFIX=$HOME/caches/python PYTHONDONTWRITEBYTECODE=
exec "$@"
"""

Facts = dict[str, Any]
Seen = TypeVar("Seen")


class GaveUp(Exception):
    pass


# The second is what the end-to-end tests' classes raise when a command fails.
SETBACKS = (GaveUp, AssertionError, OSError, TimeoutExpired)


class Testbed:
    """A cluster that has the training program, and the file that gets the results."""

    def __init__(self, cluster: Cluster, options: argparse.Namespace) -> None:
        self.cluster = cluster
        self.options = options
        self.lock = threading.Lock()
        self.began = time.monotonic()

    def record(self, line: str, **facts: object) -> None:
        with self.lock:
            print(f"{time.monotonic() - self.began:3.0f}s {line}", flush=True)
            if self.options.output:
                with self.options.output.open("a") as file:
                    file.write(json.dumps({"line": line, "time": time.time(), **facts}) + "\n")

    def record_setback(self, what: str, error: Exception, job: "WatchedJob | None") -> None:
        if job is None:
            self.record(f"{what}: {error}")
            return
        last = "".join(f"\n    {line[:200]}" for line in job.output().splitlines()[-6:])
        self.record(f"{what}, job {job.id}: {str(error)[:300]}{last}", **job.evidence())


@contextmanager
def start_testbed(options: argparse.Namespace, nodes: int, default_timers: bool = False) -> Iterator[Testbed]:
    folder = os.environ.get("SANITY_CLUSTER_DIR", "/var/tmp/sanity-check-watch")
    cluster = Cluster(f"{folder}-{os.getpid()}")
    bed = Testbed(cluster, options)
    try:
        cluster.start(nodes, slurm_files=NO_PINNING, default_timers=default_timers)
        settings = cluster.folder / "etc/sanity-check.conf"
        settings.write_text(re.sub(r"(?m)^limits = .*$", "", settings.read_text()))
        cluster.start_daemons()
        for name in ("train.py", "training_modes.py"):
            shutil.copyfile(Path(__file__).with_name(name), cluster.home / name)
        (cluster.home / "rank.sh").write_text(RANK_SCRIPT)
        bed.record(f"{nodes} nodes are up in {cluster.folder}, and train on {cluster.device_kind}")
        yield bed
    finally:
        if options.output and (cluster.folder / "log").exists():
            logs = options.output.with_suffix(".logs")
            shutil.make_archive(str(logs), "gztar", cluster.folder, "log")
            for path in cluster.home.glob("slurm-*.out"):
                logs.mkdir(exist_ok=True)
                shutil.copy(path, logs)
        cluster.stop()


class WatchedJob:
    def __init__(self, bed: Testbed, mode: str, watch: str, *arguments: str) -> None:
        self.cluster = cluster = bed.cluster
        self.answers: list[Facts] = []
        train = [bed.options.python, "train.py", mode, f"--device={cluster.device_kind}"]
        more = [*arguments, *shlex.split(bed.options.train)]
        body = [
            'folder="job-$SLURM_JOB_ID"; mkdir -p "$folder"',
            'export MASTER_ADDR="$SLURMD_NODENAME" MASTER_PORT=$((20000 + SLURM_JOB_ID))',
            f'srun sh rank.sh {shlex.join(train)} "$folder" {shlex.join(more)}; status=$?',
            # The job can be asked about only while it runs.
            '[ $status = 0 ] || { echo $status >"$folder/failed-${SLURM_RESTART_COUNT:-0}"; sleep 30; }',
            "exit $status",
        ]
        options = [f"--sanity-check-watch={watch}", "--exclusive", "--ntasks-per-node=1", "--open-mode=append"]
        with bed.lock:
            self.job = cluster.submit(*options, *shlex.split(bed.options.sbatch), nodes=RANKS, body="\n".join(body))
        self.id: int = self.job.id
        self.folder: Path = cluster.home / f"job-{self.id}"

    def events(self, rank: int, kind: str, since: float = 0) -> list[Facts]:
        # What follows the last newline is still being written.
        events = map(json.loads, self.cluster.read(f"job-{self.id}/events-{rank}").split("\n")[:-1])
        return [event for event in events if event["event"] == kind and event["time"] >= since]

    def process(self, rank: int) -> Facts:
        return self.events(rank, "started")[-1]

    def step(self, rank: int = 0) -> int:
        return max((event["step"] for event in self.events(rank, "step")), default=0)

    def wait_for(self, what: str, observe: Callable[[], Seen], seconds: float, restart: int = 0) -> Seen:
        """Gives up at once if that try's srun has failed."""
        deadline = time.monotonic() + seconds
        while not (seen := observe()):
            if (self.folder / f"failed-{restart}").exists():
                raise GaveUp(f"srun failed before {what}")
            if time.monotonic() > deadline:
                raise GaveUp(f"waited {seconds:.0f} s for {what}")
            time.sleep(0.1)
        return seen

    def wait_for_steps(self, seconds: float = START_SECONDS, readings: int = 2) -> None:
        """Until every rank has read the loss so many times more."""
        now = time.time()
        self.wait_for(
            "steps", lambda: all(len(self.events(rank, "step", now)) >= readings for rank in range(RANKS)), seconds
        )

    def wait_until_seen_healthy(self) -> Facts:
        def healthy() -> Facts:
            answer = self.ask()
            return answer if answer.get("hang") == "none" and answer.get("ranks") == RANKS else {}

        return self.wait_for(f"the watch to show {RANKS} ranks and no hang", healthy, 15)

    def order(self, rank: int, fault: str) -> Facts:
        """Has a rank commit one of train.py's faults, and returns the event with which that began."""
        now = time.time()
        (self.folder / "fault.new").write_text(fault)
        (self.folder / "fault.new").chmod(0o644)
        (self.folder / "fault.new").rename(self.folder / f"fault-{rank}")
        return self.wait_for(f"rank {rank} to begin its fault", lambda: self.events(rank, "fault", now), 15)[0]

    def withdraw(self, rank: int) -> None:
        (self.folder / f"fault-{rank}").unlink(missing_ok=True)

    def signal(self, rank: int, number: int) -> None:
        pid = self.process(rank)["pid"]
        ours = Path(f"/proc/{pid}/cwd").resolve() == self.cluster.home.resolve()
        if not ours or self.folder.name not in Path(f"/proc/{pid}/cmdline").read_text().split("\0"):
            raise GaveUp(f"process {pid} is no longer rank {rank}")
        os.kill(pid, number)

    def ask(self) -> Facts:
        """The watch's answer, with its exit status and the time at which it had come."""
        result = self.cluster.run("sanity-check", "watch", self.id, "--json", status=None)
        try:
            answer = json.loads(result.stdout)
        except ValueError:
            answer = {"unreadable": result.stdout + result.stderr}
        self.answers.append({**answer, "status": result.returncode, "answered": time.time()})
        return self.answers[-1]

    def describe(self) -> str:
        result = self.cluster.run("sanity-check", "watch", self.id, status=None)
        return f"$ sanity-check watch {self.id}\n{result.stdout}{result.stderr}(exit status {result.returncode})"

    def output(self) -> str:
        """Without the program's own lines."""
        lines = self.job.output.splitlines()
        return "\n".join(line for line in lines if not line.startswith(("train: ", SCRIPT_OUTPUT)))

    def evidence(self) -> Facts:
        return {"job": self.id, "answers": self.answers[-4:], "output": self.job.output.splitlines()[-60:]}

    def has_ended(self) -> bool:
        return self.job.state in ENDED

    def cancel(self) -> None:
        self.cluster.run("scancel", self.id, status=None)
