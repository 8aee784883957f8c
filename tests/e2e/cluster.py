"""A live Slurm cluster, through scripts/cluster."""

import fcntl
import os
import re
import shutil
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from job import Job, batch_script, wait_until
from programs import BUILD, CHECKOUT, execute


class Cluster:
    """Nodes n1 to n4. Slurm hands out the lowest run of them that is free, and runs a batch script on the first."""

    fatal_message = "mlx5_core 0000:3b:00.0: poll_health:812:(pid 0): device's health compromised - reached miss count"

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ.get("SANITY_CLUSTER_DIR", f"/var/tmp/sanity-check-test-{os.getpid()}"))
        self.home = self.folder / "home"
        self.altered = True  # so that the first reset starts it

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._script("down")

    def start(self, count=4, slurm_files=None, bare=False, confined=True, default_timers=False, accounting=False):
        """A new cluster. `slurm_files` has, by name, lines for slurm.conf and whole files to put beside it.

        With `accounting` it has slurmdbd, and `slurm_files` may have lines for slurmdbd.conf too.
        """
        flags = {"--bare": bare, "--unconfined": not confined, "--default-timers": default_timers}
        flags["--accounting"] = accounting
        options = [option for option, given in flags.items() if given]
        self.altered = count != 4 or bool(slurm_files) or bool(options)
        self.stop()
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (slurm_files or {}).items():
                Path(folder, name).write_text(text)
            self._script("up", "--nodes", count, "--slurm", folder, "--no-daemon", *options)
        return self._attach(count)

    def take_over(self):
        """Goes on with a cluster that the last file of tests has handed on, if there is one."""
        with suppress(FileNotFoundError):
            (self.folder / "run/handed-on").unlink()
            self.altered = False
            self._attach(4)

    def hand_on(self):
        if self.altered:
            self.stop()
            return
        self.stop_daemons()
        for node in list(self.faulty):
            self.fault(node, "none")
        (self.folder / "run/handed-on").touch()

    def _attach(self, count):
        self.nodes = tuple(f"n{number + 1}" for number in range(count))
        self.jobs = []
        self.earlier_jobs = set()
        self.faulty = set()
        has_gpu = bool((self.folder / "gpu").read_text())
        self.gres = ["--gres=gpu:1"] if has_gpu else []
        self.device = "gpu0" if has_gpu else "cpu"
        self.device_kind = "cuda" if has_gpu else "cpu"
        return self

    def reset(self):
        """Undoes what the last test did. That is seconds faster than a new cluster, where it can be done."""
        if self.altered:
            self.start()
            return
        self.stop_daemons()
        self.run("scancel", "--partition=train", root=True)
        wait_until("the jobs to end", lambda: not self.run("squeue", "--noheader").stdout)
        for node in list(self.faulty):
            self.fault(node, "none")
        for node in self.drained():
            self.resume(node)
        wait_until("idle nodes", lambda: self.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
        self.configure("")
        self.wait_until_no_program_runs()
        leftovers = (
            self.home,
            self.folder / "shared",
            *self.folder.glob("nodes/*/state"),
            *self.folder.glob("nodes/*/run"),
        )
        execute("find", *leftovers, "-mindepth", "1", "-delete", status=None)
        self.jobs = []
        self.earlier_jobs.update(self.job_ids())
        self.faulty.clear()

    def run(self, *command, root=False, status=0):
        """Runs a command on the login host, as an ordinary user unless `root`."""
        return self._script("run", *(["--root"] if root else []), "--", *command, status=status, cwd=self.home)

    def script(self, directives=(), body=""):
        """A script that records each of its starts in Job.runs, and then runs `body`."""
        script = self.home / f"script-{len(self.jobs)}.sh"
        script.write_text(batch_script(directives, body))
        script.chmod(0o644)
        return script

    def submit(self, *options, nodes=1, directives=(), body="", prefix=()):
        script = self.script(directives, body)
        submitted = self.run(*prefix, "sbatch", "--parsable", f"--nodes={nodes}", *self.gres, *options, script)
        self.jobs.append(Job(self, int(submitted.stdout)))
        return self.jobs[-1]

    def read(self, name):
        """A file in the user's home; empty if there is none."""
        path = self.home / name
        return path.read_text(errors="replace") if path.exists() else ""

    def job_ids(self):
        """Of this test."""
        known = self.run("squeue", "--noheader", "--states=all", "--format=%i").stdout.split()
        return sorted(set(known) - self.earlier_jobs)

    def drained(self):
        """The reason of each node that is out of service."""
        lines = self.run("sinfo", "--noheader", "--Node", "--format=%N|%T|%E").stdout.splitlines()
        rows = (line.split("|", 2) for line in lines)
        return {node: reason for node, state, reason in rows if state.startswith(("drain", "down", "fail"))}

    def reservations(self):
        """The nodes of each that is in force."""
        rows = map(str.split, self.run("sinfo", "--noheader", "--reservation").stdout.splitlines())
        return {row[0]: row[-1] for row in rows if row[1] == "ACTIVE"}

    def fault(self, node, kind, only=None):
        self.faulty.add(node)
        self.altered = self.altered or kind in {"power-cut", "cut-management"}
        self._script("fault", node, kind, *(["--only", only] if only else []))

    def start_daemons(self, *nodes):
        """The cluster starts without them, as a site may. Those that run are killed first."""
        self._script("daemon", "start", *nodes)

    def stop_daemons(self, *nodes):
        if any(self.folder.glob("run/*.checkd.pid")):
            self._script("daemon", "stop", *nodes)

    def configure(self, text):
        """Lays settings over the cluster's own, in the place of any laid before."""
        path = self.folder / "etc/sanity-check.conf.d/60-test.conf"
        path.write_text(text)
        path.chmod(0o644)

    def sysroot(self, node):
        """The folder that a node takes for / after `watch_kernel_logs`."""
        root = self.folder / "nodes" / node / "state/root"
        if not root.exists():
            root.mkdir()
            self.add_to_sysroot(node, {"dev/kmsg": "", "proc/sys/kernel/random/boot_id": "first-boot\n"})
            # The real GPU would otherwise be missing.
            for real in ("/sys/bus/pci", "/proc/driver/nvidia", *Path("/dev").glob("nvidia*")) if self.gres else ():
                link = Path(f"{root}{real}")
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(real)
        return root

    def add_to_sysroot(self, node, files):
        for name, text in files.items():
            (self.sysroot(node) / name).parent.mkdir(parents=True, exist_ok=True)
            (self.sysroot(node) / name).write_text(text)

    def show_stand_ins_as_gpus(self, more=""):
        """Outside a job, the checks use GPUs only on a node that has NVIDIA's driver."""
        for node in self.nodes:
            self.add_to_sysroot(node, {"dev/nvidiactl": ""})
        self.watch_kernel_logs(more=more)

    def watch_kernel_logs(self, policy="", more=""):
        """Gives each node a kernel log of its own, for `log_to_kernel`, and checks that before every job."""
        for node in self.nodes:
            self.sysroot(node)
        self.configure(
            f'sysroot = "{self.folder}/state/root"; policy = {{ default_checks = ["kernel-log"]; {policy} }}; {more}'
        )

    def log_to_kernel(self, node, message):
        log = self.sysroot(node) / "dev/kmsg"
        sequence = len(log.read_text().splitlines())
        with log.open("a") as stream:
            stream.write(f"4,{sequence},{sequence + 1}000000,-;{message}\n")

    def slurm_release(self):
        return tuple(int(number) for number in re.findall(r"\d+", self.run("sinfo", "--version").stdout)[:2])

    def resume(self, node):
        self.run("scontrol", "update", f"NodeName={node}", "State=RESUME", root=True)

    def sweep(self, node):
        """As slurmd would run it."""
        program = self.folder / "libexec/sanity-check/sweep"
        variables = [f"SLURM_CONF={self.folder}/etc/slurm.conf", f"SLURMD_NODENAME={node}"]
        execute(*self.enter(node), "env", "-i", *variables, program)

    def enter(self, node):
        """What to put before a command to run it on a node."""
        return ["nsenter", f"--target={self._slurmd(node)}", "--net", "--mount", "--uts"]

    def wait_until_unused(self, node):
        # What Slurm says of a single node can be out of date.
        states = ["sinfo", "--noheader", "--Node", "--format=%N=%T"]
        wait_until(
            f"{node} to empty", lambda: {f"{node}=idle", f"{node}=drained"} & set(self.run(*states).stdout.split())
        )

    def wait_for_incidents(self, node, count):
        wait_until("the evidence", lambda: len(list(self.folder.glob(f"shared/nodes/{node}/[0-9]*.json"))) >= count)

    def reconfigure(self):
        self.altered = True
        self.reread_slurms_files()

    def reread_slurms_files(self):
        """scontrol returns before the nodes have read them, and a slurmd dies of a file that is half written."""
        sizes = {log: log.stat().st_size for log in (self.folder / f"log/{node}.log" for node in self.nodes)}
        self.run("scontrol", "reconfigure", root=True)
        wait_until("each slurmd to begin", lambda: all(log.stat().st_size > size for log, size in sizes.items()))
        # It answers only when it has finished.
        ask = ["sh", "-ec", "for node; do SLURMD_NODENAME=$node scontrol show slurmd; done", "-", *self.nodes]
        wait_until("each slurmd to answer", lambda: self.run(*ask, root=True, status=None).returncode == 0)

    def stop_controller(self):
        self.altered = True
        pid = int((self.folder / "run/slurmctld.pid").read_text())
        os.kill(pid, signal.SIGTERM)
        wait_until("slurmctld to end", lambda: not Path(f"/proc/{pid}/fd/0").exists())

    def wait_for_replies(self):
        """Until the controller has dealt with its nodes' replies. One would return a dead node to service."""
        idle = re.compile(r"^Agent count: +0$", re.M)
        wait_until("the controller's calls to end", lambda: self.run("sdiag", root=True).stdout, idle.search)
        # Slurm 24.11 applies them a little later, and shows nothing of that.
        time.sleep(3)

    def kill_node(self, node):
        """As a power cut would, and as Slurm would notice it some minutes later."""
        self.altered = True
        assert self._network_of(node) != os.readlink("/proc/self/ns/net")
        for pid in self.processes_on(node):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=Not responding", root=True)

    def start_controller(self):
        self.run("sh", "-c", "PATH=$PATH:/usr/sbin slurmctld </dev/null >/dev/null 2>&1", root=True)

    def drop_gpu_floors(self):
        """Leaves a slow GPU to be convicted by its peers, after the prolog, as a slow CPU is."""
        self.configure('gemm = { floors = ( { model = "NVIDIA"; tflops = 0; } ); };')

    def remove_configuration(self):
        self.altered = True
        (self.folder / "etc/sanity-check.conf").unlink()
        # The default state_dir now applies, and must not be the machine's own.
        for node in self.nodes:
            self._mount_tmpfs(node, "/var/lib", "mode=755")

    def hide_from_nodes(self, folder):
        self.altered = True
        for node in self.nodes:
            self._mount_tmpfs(node, folder, "mode=755")

    def fill_state_disk(self, node):
        self.altered = True
        self._mount_tmpfs(node, self.folder / "state", "mode=755,nr_inodes=1")

    def programs(self, owned=True):
        """The command line of each process in the cluster's namespaces, by id; if `owned`, only of our programs."""
        hosts = {self._network_of(node) for node in self.nodes}
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (process / "cmdline").read_text(errors="replace").replace("\0", " ")
                ours = command.startswith((f"{self.folder}/libexec", "sleep 300"))
                if os.readlink(process / "ns/net") in hosts and (ours or not owned):
                    found[int(process.name)] = command
        return found

    def processes_on(self, node):
        host, found = self._network_of(node), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(process / "ns/net") == host:
                    found.append(int(process.name))
        return found

    def wait_for_program(self, words, owned=True):
        """Returns the id of a process with these words in its command line."""
        return wait_until(words, lambda: [pid for pid, line in self.programs(owned).items() if words in line])[0]

    def wait_for_worker(self, node):
        host = self._network_of(node)

        def runs():
            workers = [pid for pid, line in self.programs().items() if "/worker-" in line or "/collective-" in line]
            with suppress(OSError):
                return any(os.readlink(f"/proc/{pid}/ns/net") == host for pid in workers)
            return False

        wait_until(f"a worker on {node}", runs)

    def wait_until_no_program_runs(self):
        wait_until("our programs to end", self.programs, lambda running: not running)

    def install(self, build):
        """Puts another build in the place of the cluster's, file by file, as a package manager does."""
        self.altered = True
        for file in (
            file for part in ("bin", "lib/slurm", "lib/sanity-check", "libexec") for file in (build / part).rglob("*")
        ):
            if file.is_file() and not file.name.endswith("-cuda"):
                shutil.copy(file, self.folder / "new")
                (self.folder / file.relative_to(build)).parent.mkdir(exist_ok=True)
                (self.folder / "new").rename(self.folder / file.relative_to(build))

    def keep_program(self, name):
        """Returns the path of a copy, for the script that replaces the program to run."""
        path = self.folder / "libexec/sanity-check" / name
        return shutil.copy(path, path.with_suffix(".kept"))

    def replace_program(self, name, shell_code):
        """Puts a shell script in the place of an installed program; None leaves nothing there."""
        self.altered = True
        path = self.folder / "libexec/sanity-check" / name
        path.unlink(missing_ok=True)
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
            if log.stem in (*self.nodes, "slurmctld") or log.stem.endswith("checkd"):
                yield log.name, "\n".join(log.read_text(errors="replace").splitlines()[-40:])
        for command in (["squeue", "--states=all", "--long"], ["sinfo", "--Node", "--format=%N %T %E"]):
            yield command[0], self.run(*command, status=None).stdout

    def _network_of(self, node):
        return os.readlink(f"/proc/{self._slurmd(node)}/ns/net")

    def _slurmd(self, node):
        return int((self.folder / f"run/{node}.pid").read_text())

    def _mount_tmpfs(self, node, path, options):
        namespace = f"/proc/{self._slurmd(node)}/ns/mnt"
        assert os.readlink(namespace) != os.readlink("/proc/self/ns/mnt")
        execute("nsenter", f"--mount={namespace}", "mount", "-t", "tmpfs", "-o", options, "state", path)

    def _script(self, *arguments, **options):
        environment = os.environ | {"SANITY_CLUSTER_DIR": str(self.folder), "SANITY_BUILD_DIR": str(BUILD)}
        return execute(CHECKOUT / "scripts/cluster", *arguments, env=environment, **options)
