"""A batch job, as Slurm and the job's own files describe it."""

import json
import time
from typing import NamedTuple

from programs import CEILING_SECONDS

SCRIPT_OUTPUT = "the script ran"
HEAD_PRIORITY = 2**32 - 256
ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY"}


class Run(NamedTuple):
    """One start of the job's script."""

    nodes: str
    restart: int


def batch_script(directives, body):
    return "\n".join(
        [
            "#!/bin/sh",
            *(f"#SBATCH {directive}" for directive in directives),
            'echo "$SLURM_JOB_NODELIST ${SLURM_RESTART_COUNT:-0}" >>"runs-$SLURM_JOB_ID"',
            f"echo {SCRIPT_OUTPUT}",
            body,
            "",
        ]
    )


def wait_until(what, observe, accept=bool):
    """Polls, and returns the first observation that is accepted."""
    deadline = time.monotonic() + CEILING_SECONDS
    while not accept(seen := observe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}; last seen: {seen!r}"
        time.sleep(0.2)
    return seen


def is_held(seen):
    return seen[0] in {"PENDING", "REQUEUE_HOLD"} and seen[1] == "0"


class Job:
    def __init__(self, cluster, job_id):
        self.cluster = cluster
        self.id = job_id

    @property
    def state(self):
        return self._field("State")

    @property
    def restarts(self):
        return int(self._field("RestartCnt"))

    @property
    def priority(self):
        return int(self._field("PriorityLong"))

    @property
    def nice(self):
        return int(self._field("Nice"))

    @property
    def nodes(self):
        return self._field("NodeList")

    @property
    def admin_comment(self):
        return self._field("admin_comment").replace("(null)", "")

    @property
    def output(self):
        return self._file(f"slurm-{self.id}.out")

    @property
    def runs(self):
        lines = self._file(f"runs-{self.id}").splitlines()
        return [Run(nodes, int(restart)) for nodes, restart in map(str.split, lines)]

    def wait(self):
        """Returns the state in which the job ended."""
        return wait_until(f"job {self.id} to end", lambda: self.state, ENDED.__contains__)

    def is_eligible_again(self):
        # Each field is a query of its own. The time comes last, because until the requeue it is that of the first try.
        requeued = self.restarts > 0 and self.state == "PENDING"
        return requeued and self._field("EligibleTime") < time.strftime("%Y-%m-%dT%H:%M:%S")

    def requeue_by_hand(self, address=None):
        """As an administrator would who does not want to wait for Slurm's timer."""
        address = address or self.id
        self.cluster.run("scontrol", "requeue", address, root=True)
        wait_until(f"job {self.id} to clean up", lambda: self.state == "PENDING")
        self.cluster.run("scontrol", "update", f"JobId={address}", "StartTime=now+4", root=True)

    def wait_until_held(self):
        wait_until(f"job {self.id} to be held", lambda: (self.state, self._field("PriorityLong")), is_held)

    def wait_for_start(self):
        return wait_until(f"job {self.id}'s script to start", lambda: self.runs)

    def wait_for_nodes(self):
        return wait_until(f"job {self.id} to get its nodes", lambda: self._field("NodeList"))

    def wait_for_output(self, text):
        return wait_until(f"{text!r} in job {self.id}'s output", lambda: self.output, lambda output: text in output)

    def wait_for_report(self, accept):
        """Returns the JSON report. Nodes publish their records without holding up the job, so it can lag."""

        def report():
            return json.loads(self.cluster.run("sanity-check", "report", self.id, "--json", status=None).stdout or "{}")

        return wait_until(f"job {self.id}'s report", report, lambda seen: seen and accept(seen))

    def _field(self, name):
        command = ["squeue", "--noheader", "--states=all", f"--jobs={self.id}", f"--Format={name}:4000"]
        return self.cluster.run(*command).stdout.strip()

    def _file(self, name):
        path = self.cluster.home / name
        return path.read_text(errors="replace") if path.exists() else ""
