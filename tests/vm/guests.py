"""The guests of scripts/test-in-vm, in the place of the test cluster."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

from cluster import Cluster
from job import wait_until
from programs import CHECKOUT, execute

LIBEXEC = "/usr/libexec/sanity-check"
OWNER = ("setpriv", "--reuid=ada", "--regid=ada", "--init-groups", "--reset-env")
HEALTHY_RATE, SLOW_RATE = "80mbit", "4mbit"
POLL_SECONDS = 2


class Guests(Cluster):
    """Nodes n1 to n3. The last is also the controller and the login host. All see `folder` as /site."""

    nodes = ("n1", "n2", "n3")
    gres = ()  # a job with a stand-in GPU could not be checked

    def __init__(self):
        super().__init__()
        self.jobs = []
        self.earlier_jobs = set()
        self.last_asked = {}

    def reset(self):
        self.run("scancel", "--partition=train", root=True)
        self.wait_until_no_job_runs()
        self.wait_until_no_program_runs()
        self.configure("")
        for node in self.nodes:
            self.fault(node, "none")
            self.on(node, "sh", "-c", f"rm -rf /var/lib/sanity-check; umount --quiet {LIBEXEC}/*", status=None)
        for node in self.drained():
            self.resume(node)
        wait_until("idle nodes", lambda: self.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
        execute("find", self.home, self.folder / "shared", "-mindepth", "1", "-delete")
        self.jobs = []

    def on(self, node, *command, status=0):
        """Runs a command as root."""
        # Polling at the test cluster's pace would take most of an emulated CPU.
        time.sleep(max(0, self.last_asked.get((node, command), 0) + POLL_SECONDS - time.monotonic()))
        words = (str(word).replace(str(self.folder), "/site") for word in command)
        result = execute(CHECKOUT / "scripts/vm/run_on.py", node, *words, status=status)
        self.last_asked[node, command] = time.monotonic()
        return result

    def run(self, *command, root=False, status=0):
        return self.on("n3", *(() if root else OWNER), "env", f"--chdir={self.home}", *command, status=status)

    def fault(self, node, kind, only=None):
        """One drill at a time, on one node."""
        # Without a rate of its own, a link is as fast as the emulation happens to be.
        rate = SLOW_RATE if kind == "slow-link" else HEALTHY_RATE
        execute(*f"tc qdisc replace dev {node}-data root tbf rate {rate} burst 64kb latency 500ms".split())
        drills = self.folder / "etc/sanity-check.conf.d/90-drills.conf"
        if kind in {"none", "slow-link"}:
            drills.unlink(missing_ok=True)
        else:
            stage = f'stage = "{only}";' if only else ""
            drills.write_text(f'drills = ( {{ node = "{node}"; fault = "{kind}"; {stage} }} );')

    def kill(self, node):
        execute(CHECKOUT / "scripts/test-in-vm", os.environ["SANITY_VM_RELEASE"], "kill", node)

    def boot(self, node):
        """From a fresh disk, whether or not it is running."""
        execute(CHECKOUT / "scripts/test-in-vm", os.environ["SANITY_VM_RELEASE"], "boot", node)

    def process_of(self, node):
        """The guest's QEMU in /proc. It ends when the guest reboots."""
        return Path("/proc", (self.folder.parent / f"{node}.pid").read_text().strip())

    def log_to_kernel(self, node, message):
        """The kernel itself logs it, before the packet that a rule of nftables has met."""
        chain = "add table ip say; add chain ip say out { type filter hook output priority 0; }"
        self.on(node, "nft", f'{chain}; add rule ip say out udp dport 9 log prefix "{message}"')
        self.on(node, "bash", "-c", "echo >/dev/udp/127.0.0.1/9; nft delete table ip say")

    def write_script(self, name, shell_code):
        """Returns its path in the guests. It is root's, and so are the folders above it."""
        path = self.folder / "etc" / name
        path.write_text(f"#!/bin/sh\n{shell_code}\n")
        path.chmod(0o755)
        return f"/site/etc/{name}"

    def run_before(self, program, shell_code):
        """Has every node run this code each time that an installed program starts."""
        original = f"{LIBEXEC}/{program}.kept"
        script = self.write_script(program, f'{shell_code}\nexec {original} "$@"')
        for node in self.nodes:
            self.on(node, "cp", f"{LIBEXEC}/{program}", original)
            self.on(node, "mount", "--bind", script, f"{LIBEXEC}/{program}")

    @contextmanager
    def slurm_conf_with(self, line):
        """Of two lines with one key, Slurm takes the later."""
        self._edit_slurm_conf(f"$a {line}")
        try:
            yield
        finally:
            self.reset()
            self._edit_slurm_conf("$d")

    def _edit_slurm_conf(self, sed_command):
        for node in self.nodes:
            self.on(node, "sed", "--in-place", sed_command, "/etc/slurm/slurm.conf")
        self.on("n3", "systemctl", "restart", "slurmctld")
        for node in self.nodes:
            self.on(node, "systemctl", "restart", "slurmd")
        self.reset()

    def programs(self):
        """Our processes, and any slurmstepd of a job, since a fork in the plugin keeps that name."""
        pattern = rf"^(/bin/sh )?{LIBEXEC}/|^slurmstepd: \[[0-9]"
        found = {node: self.on(node, "pgrep", "--list-full", "--full", pattern, status=None) for node in self.nodes}
        return [f"{node}: {line}" for node, result in found.items() for line in result.stdout.splitlines()]

    def wait_until_no_job_runs(self):
        wait_until("the jobs to end", lambda: self.run("squeue", "--noheader").stdout, lambda jobs: not jobs)

    def evidence(self):
        yield from super().evidence()
        yield "our processes", "\n".join(self.programs())
        for node in self.nodes:
            log = self.on(node, "journalctl", "--identifier=sanity-check", "--lines=20", status=None)
            yield f"system log of {node}", log.stdout
