"""The examples of docs/jobs.md, taken from the page. Those that train need torchrun on PATH, and one submitit too."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

import manual
from job import Job, wait_until
from programs import CHECKOUT, execute
from training import Training

pytestmark = pytest.mark.slow

PAGE = "docs/jobs.md"


def typed(heading, holding=""):
    [command] = manual.block(PAGE, heading, "sh", holding).commands
    return command


def shows(heading, tag, output):
    """Whether the output has each line of the page's sample, apart from its figures and what an ellipsis stands for."""
    lines = [line.strip() for line in manual.block(PAGE, heading, tag).text.splitlines() if not line.startswith("$ ")]
    return all(re.search(".*".join(map(re.escape, re.split(r"…|\b\d[\d.]*", line))), output) for line in lines)


class Engineer:
    """Has the page's files in her home, and PyTorch on her PATH. Her nodes have one GPU in the place of eight."""

    def __init__(self, cluster, programs):
        self.cluster = cluster
        self.settings = [f"PATH={programs}:{cluster.folder}/bin:{os.environ['PATH']}", "SBATCH_GPUS_PER_NODE=1"]
        self.write("train.py", (CHECKOUT / "examples/train.py").read_text())
        self.write("train.sh", manual.block(PAGE, "A job with torchrun", "bash").text)

    def write(self, name, text):
        (self.cluster.home / name).write_text(text)
        (self.cluster.home / name).chmod(0o644)

    def submit(self, command):
        said = self.cluster.run("env", *self.settings, "sh", "-c", command).stdout
        self.cluster.jobs.append(Job(self.cluster, int(said.split()[-1])))
        return self.cluster.jobs[-1]

    def break_node(self, node, program):
        """Its products go wrong, and the rank there dies."""
        self.cluster.fault(node, "wrong-gemm")
        programs = self.cluster.programs(owned=False)
        ranks = [pid for pid in self.cluster.processes_on(node) if re.match(program, programs.get(pid, ""))]
        assert ranks
        for pid in ranks:
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def programs():
    torchrun = shutil.which("torchrun")
    if not torchrun:
        pytest.skip("PyTorch is not installed: torchrun is not on PATH")
    return Path(torchrun).parent


@pytest.fixture
def engineer(programs, cluster):
    if cluster.gres:
        pytest.skip("NCCL refuses ranks that share the machine's one GPU")
    return Engineer(cluster, programs)


@pytest.fixture
def training(cluster):
    cluster.start_daemons()
    training = Training(cluster, "report")
    training.wait_for_pace()
    return training


def resumed_at(read):
    """Waits until the run has resumed and saved again."""
    again = re.compile(r"^resuming at step (\d+) on 2 ranks\n.*^step (\d+): ", re.M | re.S)
    resumed, saved = map(int, again.search(wait_until("a step after the restart", read, again.search)).groups())
    assert saved > resumed
    return resumed


def test_the_torchrun_script_resumes_from_its_checkpoint_without_the_node_that_broke(cluster, engineer):
    job = engineer.submit(typed("A job with torchrun"))
    assert shows("A job with torchrun", "text", job.wait_for_output("step 100: "))
    assert job.nodes == "n[1-2]"

    engineer.break_node("n2", r"\S*python\S* -u train\.py")

    assert resumed_at(lambda: job.output) >= 100
    assert (job.restarts, list(cluster.drained())) == (1, ["n2"])
    assert shows("My job died", "text", cluster.read(f"slurm-{job.id}.out.try1"))
    report = cluster.run("sh", "-c", typed("My job died").replace("JOB", str(job.id))).stdout
    assert "try 1, verdict: the hardware failed: n2" in report


def test_a_spare_stands_in_for_a_bad_node_and_torchrun_trains_on_the_rest(cluster, engineer):
    cluster.fault("n2", "wrong-gemm")
    job = engineer.submit(typed("Spares") + " --steps 100")

    assert (job.wait(), job.restarts, list(cluster.drained())) == ("COMPLETED", 0, ["n2"])
    assert shows("Spares", "text", job.output)
    assert (cluster.home / f"checkpoints/{job.id}.pt").exists()


def test_the_submitit_job_resumes_from_its_checkpoint_without_the_node_that_broke(cluster, programs, engineer):
    if execute(programs / "python", "-c", "import submitit", status=None).returncode != 0:
        pytest.skip("submitit is not installed beside torchrun")
    engineer.write("submit.py", manual.block(PAGE, tag="python").text.replace("_per_node=8", "_per_node=1"))
    job = engineer.submit("python submit.py")

    def log(stream):
        return cluster.read(f"logs/{job.id}_0_log.{stream}")

    wait_until("a checkpoint", lambda: "step 100: " in log("out"))
    assert log("err").startswith("sanity-check: passed")

    engineer.break_node("n2", r"\S*python\S* -u -m submitit")

    assert resumed_at(lambda: log("out")) >= 100
    assert (job.restarts, list(cluster.drained())) == (1, ["n2"])
    assert "sanity-check: the hardware failed: n2" in log("out")
    assert "SIGUSR2" not in log("out") + log("err"), "submitit would have called checkpoint()"


def test_every_check_that_the_page_recommends_is_in_the_list_that_it_points_to(cluster):
    listed = cluster.run("sh", "-c", typed("Which checks to choose")).stdout
    table = manual.prose(PAGE).partition("## Which checks to choose")[2].partition("\n## ")[0]
    names = ",".join(re.findall(r"\| `([a-z,]+)` \|", table)).split(",")

    assert [name for name in names if not re.search(rf"^  {name} ", listed, re.M)] == []


def test_the_stall_limit_and_the_check_in_mid_job_are_taken_as_shown(cluster):
    cluster.script(body=manual.block(PAGE, "My job is slow", "bash").text).rename(cluster.home / "train.sh")
    job = Job(cluster, int(cluster.run("sh", "-c", typed("Watching")).stdout.split()[-1]))

    assert job.wait() == "COMPLETED"
    assert "sanity-check: passed" in job.output


@pytest.mark.parametrize(("heading", "fault"), [("My job hangs", "sleep"), ("My job is slow", "slow")])
def test_the_watch_says_what_the_page_shows(cluster, training, heading, fault):
    [command] = manual.block(PAGE, heading, "console").commands
    command = re.sub(r"\d+$", str(training.job.id), command)
    training.plant(1, fault)

    def said():
        return cluster.run("sh", "-c", command, status=None).stdout

    wait_until("what the page shows", said, lambda output: shows(heading, "console", output))
