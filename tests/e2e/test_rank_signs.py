"""daemon-stack on real processes with a made-up CUDA driver, and daemon-gpu-signs on the scripted NVML."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

from made_up_node import MadeUpNode
from programs import BUILD, CEILING_SECONDS, execute

STACK = BUILD / "libexec/sanity-check/daemon-stack"
GPU_SIGNS = BUILD / "libexec/sanity-check/daemon-gpu-signs"
USER = 65534
DRIVER = "libcuda.so.580.1.2"
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
PRELUDE = f"""
import ctypes, os, select, signal, sys, threading, time
cuda, nccl, own = (ctypes.CDLL(f"./{{name}}") for name in ("{DRIVER}", "libnccl.so.2", "libown.so"))
def beside(work): threading.Thread(target=work).start()
def say(text): os.write(1, f"{{text}}\\n".encode())
def load_batch(): say("ready"); time.sleep(1000)
"""
# It reports its own rights in place of frames.
MADE_UP_PY_SPY = """#!/usr/bin/python3
import ctypes, json, os, sys
def status(pid): return dict(line.split(":", 1) for line in open(f"/proc/{pid}/status"))
seen = [f"{key} {' '.join(status('self')[key].split())}" for key in ("Uid", "Gid", "CapPrm", "NoNewPrivs")]
seen.append(f"tracer {int(status(sys.argv[-1])['TracerPid']) == os.getpid()}")
seen.append(f"may interrupt {ctypes.CDLL(None).ptrace(0x4207, int(sys.argv[-1]), 0, 0) == 0}")
names = [*seen, "\\x1b[2J" + "x" * 500, *["f"] * 50]
frames = [{"name": name, "filename": "/a/b.py", "short_filename": "b.py", "line": 7} for name in names]
print(json.dumps([{"thread_name": "MainThread", "frames": frames}, {"thread_name": None, "frames": []}]))
"""


def wait_until(condition):
    deadline = time.monotonic() + CEILING_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def status_of(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))


class Ranks:
    """Python processes of an ordinary user, in a folder that the user can read."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        folder.chmod(0o755)
        for name in (DRIVER, "libnccl.so.2", "libown.so"):
            shutil.copy(BUILD / "tests/daemon/signs/libmade-up-cuda.so", folder / name)

    def start(self, code, before=()):
        (self.folder / "train.py").write_text(PRELUDE + textwrap.dedent(code))
        command = [*before, *AS_USER, "/usr/bin/python3", "train.py"]
        rank = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True, start_new_session=True)
        self.started.append(rank)
        assert rank.stdout.readline() == "ready\n"
        return rank

    def py_spy(self, script):
        (self.folder / "py-spy").write_text(script)
        (self.folder / "py-spy").chmod(0o755)

    def stack(self, rank, user=USER, before=()):
        environment = {"PATH": f"{self.folder}:/usr/bin"}
        return json.loads(execute(*before, STACK, rank.pid, user, user, env=environment).stdout)


@pytest.fixture
def ranks():
    if os.geteuid() != 0:
        pytest.skip("only root can look at another user's process")
    with tempfile.TemporaryDirectory() as folder:
        ranks = Ranks(Path(folder))
        yield ranks
        for rank in ranks.started:
            if rank.poll() is None:
                os.killpg(rank.pid, signal.SIGKILL)
            rank.wait()
            rank.stdout.close()


def asleep(rank):
    wait_until(lambda: status_of(rank.pid, "State") == "S")
    return rank


def test_a_sleeping_rank_shows_its_native_frames_and_sleeps_on(ranks):
    rank = asleep(ranks.start("load_batch()"))

    stack = ranks.stack(rank)

    assert "(libc.so.6)" in stack["native"][0]
    assert any(frame.startswith("Py_BytesMain (") for frame in stack["native"])
    assert (stack["waits_for_gpu"], stack["kernel"]) == (False, [])
    assert [line for line in stack["missing"] if not line.startswith("Python stack")] == []
    assert status_of(asleep(rank).pid, "TracerPid") == "0"


def test_a_stopped_rank_stays_stopped_until_it_is_continued(ranks):
    rank = ranks.start("say('ready'); os.kill(os.getpid(), signal.SIGSTOP); say('continued')")
    wait_until(lambda: status_of(rank.pid, "State") == "T")

    assert any(frame.startswith("Py_BytesMain (") for frame in ranks.stack(rank)["native"])

    wait_until(lambda: status_of(rank.pid, "State") == "T")
    rank.send_signal(signal.SIGCONT)
    assert rank.stdout.readline() == "continued\n"


@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("say('ready'); cuda.cuStreamSynchronize()", "cuStreamSynchronize"),
        ("say('ready'); cuda.cuCtxSynchronize()", "cuCtxSynchronize"),
        ("beside(cuda.cuStreamSynchronize); load_batch()", "cuStreamSynchronize"),
    ],
    ids=["spinning", "blocked", "another thread"],
)
def test_a_thread_that_stays_in_the_driver_waits_for_its_gpu(ranks, code, function):
    rank = ranks.start(code)

    wait_until(lambda: ranks.stack(rank)["waits_for_gpu"])
    stack = ranks.stack(rank)

    assert stack["waits_for_gpu"]
    assert f"{function} ({DRIVER})" in stack["native"]


@pytest.mark.parametrize(
    "code",
    [
        "cuda.start_thread(cuda.cuCtxSynchronize)",
        "cuda.start_thread(own.cuCtxSynchronize)",
        "nccl.start_thread(cuda.cuCtxSynchronize)",
        "beside(cuda.cuEventQuery)",
        "beside(lambda: [(cuda.cuLaunchKernel(10), time.sleep(0.1)) for _ in range(9999)])",
        "beside(lambda: own.launch_by_turns(cuda.cuLaunchKernel))",
    ],
    ids=["the driver's own", "a callback", "NCCL's proxy", "a watchdog", "now and then", "one launch after another"],
)
def test_other_threads_in_the_driver_do_not(ranks, code):
    stack = ranks.stack(asleep(ranks.start(f"{code}; load_batch()")))

    assert not stack["waits_for_gpu"]
    assert any(frame.startswith("Py_BytesMain (") for frame in stack["native"])


def test_libraries_are_found_in_the_ranks_own_mounts(ranks):
    (ranks.folder / "image").mkdir()
    enter = 'mount -t tmpfs none image && cp lib* train.py image && cd image && exec "$@"'
    rank = ranks.start("say('ready'); cuda.cuCtxSynchronize()", before=["unshare", "--mount", "sh", "-c", enter, "sh"])

    assert f"cuCtxSynchronize ({DRIVER})" in ranks.stack(asleep(rank))["native"]
    assert list((ranks.folder / "image").iterdir()) == []


def test_a_library_is_read_with_the_users_rights_alone(ranks):
    rank = asleep(ranks.start("say('ready'); own.cuCtxSynchronize()"))
    (ranks.folder / "libown.so").chmod(0o600)

    stack = ranks.stack(rank)

    assert "native stack: cannot read libown.so: Permission denied" in stack["missing"]
    assert "cuCtxSynchronize (libown.so)" not in stack["native"]


def test_a_thread_in_state_d_gives_its_kernel_frames(ranks):
    os.mkfifo(ranks.folder / "unwritten", 0o644)
    # Its parent waits in state D until the child has run a program.
    rank = ranks.start("""
        say("ready")
        os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "unwritten", os.O_RDONLY, 0)])
    """)
    wait_until(lambda: status_of(rank.pid, "State") == "D")
    if not Path(f"/proc/{rank.pid}/stack").exists():
        pytest.skip("this kernel gives no stacks")

    stack = ranks.stack(rank)

    assert any("clone" in frame or "fork" in frame for frame in stack["kernel"])
    assert "(libc.so.6)" in stack["native"][0]


def test_a_call_that_an_interruption_would_fail_is_left_alone(ranks):
    rank = ranks.start("""
        events, wait = select.epoll(), ctypes.CDLL(None).epoll_wait
        say("ready")
        wait(events.fileno(), ctypes.create_string_buffer(64), 1, -1)
    """)

    # From 2.41 on, glibc makes the call in helpers that have no name.
    assert "epoll_wait (libc.so.6)" in ranks.stack(asleep(rank))["native"][:3]
    assert status_of(rank.pid, "State") == "S"


def test_no_signal_is_lost_even_if_the_program_is_killed_halfway(ranks):
    # Real-time signals queue, and Python's handler writes a byte for each.
    rank = ranks.start("""
        signal.signal(signal.SIGRTMIN, lambda *_: None)
        os.set_blocking(1, False)
        signal.set_wakeup_fd(1)
        say("ready")
        cuda.cuStreamSynchronize()
    """)
    sent = 0
    for milliseconds in (2, 3, 4, 5, 6, 8, 35, 65, 300):
        with subprocess.Popen([STACK, str(rank.pid), str(USER), str(USER)], stdout=subprocess.DEVNULL) as look:
            for _ in range(milliseconds * 4):
                os.kill(rank.pid, signal.SIGRTMIN)
                sent += 1
                time.sleep(0.0002)
            look.kill()

    wait_until(lambda: [status_of(rank.pid, key) for key in ("TracerPid", "State")] == ["0", "R"])
    received = bytearray()
    os.set_blocking(rank.stdout.fileno(), False)
    wait_until(lambda: received.extend(rank.stdout.buffer.read() or b"") or len(received) >= sent)
    assert len(received) == sent


def test_a_rank_that_ends_meanwhile_keeps_its_exit_status(ranks):
    rank = ranks.start("say('ready'); time.sleep(0.05); os._exit(7)")

    stack = ranks.stack(rank)

    assert stack["native"] or stack["missing"]
    assert rank.wait() == 7
    assert ranks.stack(rank)["missing"] == [f"process {rank.pid} has ended"]


@pytest.mark.parametrize(("code", "user"), [("pass", USER - 1), ("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)", USER)])
def test_a_process_that_the_user_may_not_read_is_refused(ranks, code, user):
    rank = ranks.start(f"{code}; load_batch()")

    stack = ranks.stack(rank, user)

    assert stack["missing"] == [f"process {rank.pid} is not one that user {user} may read"]
    assert stack["native"] == stack["python"] == []


@pytest.mark.parametrize("words", [[], ["1", "-1", "0"], ["x", "0", "0"]])
def test_bad_arguments_are_explained_in_the_stack(words):
    stack = json.loads(execute(STACK, *words).stdout)

    assert (len(stack["missing"]), stack["native"]) == (1, [])


@pytest.mark.parametrize("yama", [0, 1])
def test_py_spy_runs_as_the_user_and_is_a_powerless_tracer_where_yama_needs_one(ranks, yama):
    ranks.py_spy(MADE_UP_PY_SPY)
    rank = ranks.start("load_batch()")
    kernel = "/proc/sys/kernel"
    pretend = f'mount -t tmpfs none {kernel}; mkdir {kernel}/yama; echo {yama} >{kernel}/yama/ptrace_scope; exec "$@"'

    frames = ranks.stack(rank, before=["unshare", "--mount", "sh", "-ec", pretend, "sh"])["python"]

    ids = " ".join([str(USER)] * 4)
    rights = [f"Uid {ids}", f"Gid {ids}", f"CapPrm {'0' * 16}", "NoNewPrivs 1", f"tracer {yama == 1}"]
    assert frames[:6] == [f"{text} (b.py:7)" for text in [*rights, "may interrupt False"]]
    assert frames[6] == "?[2J" + "x" * 144 + "... (b.py:7)"
    assert len(frames) == 24
    assert status_of(rank.pid, "TracerPid") == "0"


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo 'Error: no Python here' >&2; exit 1", "Error: no Python here"),
        ("echo '[]'", "py-spy printed no thread's frames"),
        ("exec sleep 1000", "not finished after 1800 ms"),
    ],
)
def test_native_frames_outlast_a_failure_of_py_spy(ranks, script, why):
    ranks.py_spy(f"#!/bin/sh\n{script}\n")

    stack = ranks.stack(asleep(ranks.start("load_batch()")))

    assert stack["missing"] == [f"Python stack: {why}"]
    assert stack["native"]


@pytest.mark.skipif(shutil.which("py-spy", path="/usr/local/bin:/usr/bin"), reason="py-spy is installed")
def test_without_py_spy_it_says_so(ranks):
    stack = ranks.stack(asleep(ranks.start("load_batch()")))

    assert stack["missing"] == ["Python stack: py-spy needs installing on this node"]


@pytest.mark.skipif(not shutil.which("py-spy"), reason="py-spy is not installed")
@pytest.mark.parametrize("stopped", [False, True])
def test_the_real_py_spy_gives_the_main_threads_frames(ranks, stopped):
    shutil.copy(shutil.which("py-spy"), ranks.folder)
    rank = asleep(ranks.start("beside(cuda.cuCtxSynchronize); load_batch()"))
    if stopped:
        rank.send_signal(signal.SIGSTOP)

    assert ranks.stack(rank)["python"] == ["load_batch (train.py:6)", "<module> (train.py:7)"]


NO_SIGNS = {"device": "", "too_hot": False, "braked": False} | dict.fromkeys(
    ["clock_mhz", "temperature", "power_limit_watts", "pcie_lanes", "nvlinks_up"], 0
)


@pytest.fixture
def gpu_signs(tmp_path):
    """Of process 4242, which the scripted NVML lists wherever it has a process."""
    node = MadeUpNode(tmp_path)
    # GPU 1 may be opened. Any other that NVML does not list is withheld from us.
    node.write("dev/nvidia6", "")

    def read(script):
        node.script(script)
        return json.loads(execute(GPU_SIGNS, 4242, tmp_path, env=node.environment).stdout)

    return read


def test_the_signs_are_of_the_gpu_where_the_rank_has_most_memory(gpu_signs):
    held = "processes 1 processes_bytes 500 5.processes_bytes 900 6.processes_bytes 9000 6.processes_pid 1"

    signs = gpu_signs(f"{held} 5.mhz 1410 5.celsius 71 5.power_limit 500000 5.width 8 5.link3 0")

    assert signs == NO_SIGNS | {
        "device": "gpu5",
        "clock_mhz": 1410,
        "temperature": 71,
        "power_limit_watts": 500,
        "pcie_lanes": 8,
        "nvlinks_up": 17,
    }


@pytest.mark.parametrize(
    ("script", "too_hot", "braked"),
    [
        ("reasons 0x4", False, False),
        ("reasons 0x20", True, False),
        ("reasons 0x48", True, False),
        ("reasons 0x88", False, True),
        ("reasons 0x8 nvmlDeviceGetCurrentClocksEventReasons 13", False, True),
        ("reasons 0xc8 reasons_last_samples 2", False, False),
        ("reasons 0xc8 reasons_last_samples 3", True, True),
    ],
)
def test_a_slowdown_counts_if_most_samples_have_it(gpu_signs, script, too_hot, braked):
    signs = gpu_signs(f"0.processes 1 {script}")

    assert (signs["too_hot"], signs["braked"]) == (too_hot, braked)


@pytest.mark.parametrize(
    ("script", "device"),
    [
        ("listed 0 0.listed 1 processes 1 processes_pid 1", "gpu0"),
        ("2.mps 1", "gpu2"),
        ("2.processes 1 processes_bytes -1", "gpu2"),
        ("1.status 15 2.processes 1", "gpu2"),
        ("1.listed 0 2.processes 1", "gpu2"),
        ("0.listed 0 2.processes 1", "gpu1"),
        ("0.processes 1 0.bus 0xf1", "gpu7"),
    ],
    ids=[
        "the only one",
        "through MPS",
        "memory unknown",
        "after a lost one",
        "a dropped one",
        "a withheld one",
        "by address",
    ],
)
def test_the_gpu_has_the_label_of_the_check(gpu_signs, script, device):
    assert gpu_signs(script)["device"] == device


@pytest.mark.parametrize("script", ["processes 1 processes_pid 1", "processes 1 nvmlInit_v2 9", "listed 0"])
def test_without_a_gpu_of_the_ranks_the_signs_are_empty(gpu_signs, script):
    assert gpu_signs(script) == NO_SIGNS
