"""A live Slurm cluster, through scripts/cluster."""

import fcntl
import os
from contextlib import contextmanager
from pathlib import Path

from job import Job, batch_script, wait_until
from programs import BUILD, CHECKOUT, execute


class Cluster:
    """Nodes n1 to n4. Slurm hands out the lowest run of them that is free, and runs a batch script on the first."""

    def __init__(self):
        self.folder = Path(os.environ.get("SANITY_CLUSTER_DIR", f"/var/tmp/sanity-check-test-{os.getpid()}"))
        self.home = self.folder / "home"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self._script("down")

    def start(self, count=4):
        self.nodes = tuple(f"n{number + 1}" for number in range(count))
        self.jobs = []
        self.earlier_jobs = set()
        self.faulty = set()
        self.altered = count != 4
        self._script("down")
        self._script("up", "--nodes", count)
        has_gpu = (self.folder / "etc/gres.conf").exists()
        self.gres = ["--gres=gpu:1"] if has_gpu else []
        self.device = "gpu0" if has_gpu else "cpu"
        self.device_kind = "cuda" if has_gpu else "cpu"
        return self

    def reset(self):
        """Undoes what the last test did. That is seconds faster than a new cluster, where it can be done."""
        if self.altered:
            self.start()
            return
        self.run("scancel", "--partition=train", root=True)
        wait_until("the jobs to end", lambda: not self.run("squeue", "--noheader").stdout)
        for node in list(self.faulty):
            self.fault(node, "none")
        for node in self.drained():
            self.run("scontrol", "update", f"NodeName={node}", "State=RESUME", root=True)
        wait_until("idle nodes", lambda: self.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
        self.configure("")
        leftovers = (self.home, self.folder / "shared", *self.folder.glob("nodes/*/state"))
        execute("find", *leftovers, "-mindepth", "1", "-delete", status=None)
        self.jobs = []
        self.earlier_jobs.update(self.job_ids())
        self.faulty.clear()

    def run(self, *command, root=False, status=0):
        """Runs a command on the login host, as an ordinary user unless `root`."""
        return self._script("run", *(["--root"] if root else []), "--", *command, status=status, cwd=self.home)

    def submit(self, *options, nodes=1, directives=(), body=""):
        """Submits a script that records each of its starts in Job.runs, and then runs `body`."""
        script = self.home / f"script-{len(self.jobs)}.sh"
        script.write_text(batch_script(directives, body))
        script.chmod(0o644)
        submitted = self.run("sbatch", "--parsable", f"--nodes={nodes}", *self.gres, *options, script)
        self.jobs.append(Job(self, int(submitted.stdout)))
        return self.jobs[-1]

    def job_ids(self):
        """Of this test."""
        known = self.run("squeue", "--noheader", "--states=all", "--format=%i").stdout.split()
        return sorted(set(known) - self.earlier_jobs)

    def drained(self):
        """The reason of each node that is out of service."""
        lines = self.run("sinfo", "--noheader", "--Node", "--format=%N|%T|%E").stdout.splitlines()
        rows = (line.split("|", 2) for line in lines)
        return {node: reason for node, state, reason in rows if state.startswith(("drain", "down", "fail"))}

    def fault(self, node, kind, only=None):
        self.faulty.add(node)
        self._script("fault", node, kind, *(["--only", only] if only else []))

    def configure(self, text):
        """Lays settings over the cluster's own, in the place of any laid before."""
        path = self.folder / "etc/sanity-check.conf.d/60-test.conf"
        path.write_text(text)
        path.chmod(0o644)

    def drop_gpu_floors(self):
        """Leaves a slow GPU to be convicted by its peers, after the prolog, as a slow CPU is."""
        self.configure('gemm = { floors = ( { model = "NVIDIA"; tflops = 0; } ); };')

    def remove_configuration(self):
        self.altered = True
        (self.folder / "etc/sanity-check.conf").unlink()
        # The default state_dir now applies, and must not be the machine's own.
        for node in self.nodes:
            namespace = f"/proc/{int((self.folder / f'run/{node}.pid').read_text())}/ns/mnt"
            assert os.readlink(namespace) != os.readlink("/proc/self/ns/mnt")
            execute("nsenter", f"--mount={namespace}", "mount", "-t", "tmpfs", "-o", "mode=755", "state", "/var/lib")

    def replace_program(self, name, shell_code):
        """Puts a shell script in the place of an installed program; None leaves nothing there."""
        self.altered = True
        path = self.folder / "libexec/sanity-check" / name
        path.unlink()
        if shell_code is not None:
            path.write_text(f"#!/bin/sh\n{shell_code}\n")
            path.chmod(0o755)

    @contextmanager
    def node_checks_held(self):
        """Takes the nodes' turn on the device, so that a test can act while a job is in its prolog."""
        with (self.folder / "turn.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def evidence(self):
        """Titles and texts that help to explain a failed test."""
        for job in self.jobs[-3:]:
            yield f"output of job {job.id}", job.output
        for log in sorted(self.folder.glob("log/*.log")):
            if log.stem in (*self.nodes, "slurmctld"):
                yield log.name, "\n".join(log.read_text(errors="replace").splitlines()[-40:])
        for command in (["squeue", "--states=all", "--long"], ["sinfo", "--Node", "--format=%N %T %E"]):
            yield command[0], self.run(*command, status=None).stdout

    def _script(self, *arguments, **options):
        environment = os.environ | {"SANITY_CLUSTER_DIR": str(self.folder), "SANITY_BUILD_DIR": str(BUILD)}
        return execute(CHECKOUT / "scripts/cluster", *arguments, env=environment, **options)
