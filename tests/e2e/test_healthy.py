"""Jobs on healthy nodes, however they ask for the checks."""

import re

import pytest

from job import SCRIPT_OUTPUT, Run

PASSED = "sanity-check: passed in "


def test_the_figures_come_before_the_scripts_own_output(cluster):
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3, body="hostname")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    summary, _, rest = job.output.partition(SCRIPT_OUTPUT)
    assert re.search(rf"^{PASSED}[\d.]+ s", summary, re.MULTILINE)
    assert re.search(r"gemm.*\d TFLOP/s", summary)
    assert re.search(r"allreduce.*\d GB/s busbw", summary)
    assert all(line.startswith(("sanity-check:", " ")) for line in summary.splitlines())
    assert rest.split() == ["n1"]
    assert job.admin_comment == ""
    assert cluster.drained() == {}


def test_sbatch_lines_in_the_script_ask_for_checks(cluster):
    job = cluster.submit(directives=["--sanity-check=gemm", "--sanity-check-on-fail=stop"])

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output
    assert "TFLOP/s" in job.output


def test_the_command_line_overrides_the_script_and_forgives_spelling(cluster):
    job = cluster.submit("--sanity-check= All-Reduce", nodes=2, directives=["--sanity-check=gemm"])

    assert job.wait() == "COMPLETED"
    assert "GB/s busbw" in job.output
    assert "TFLOP/s" not in job.output


def test_export_none_keeps_the_request(cluster):
    job = cluster.submit("--export=NONE", "--sanity-check=gemm,allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output
    assert "GB/s busbw" in job.output


def test_the_jobs_environment_does_not_reach_the_checks(cluster):
    exported = "--export=ALL,OMPI_MCA_pml=no-such-layer,NCCL_SOCKET_IFNAME=no-such-interface"
    job = cluster.submit(exported, "--sanity-check=allreduce", nodes=2, body="echo $OMPI_MCA_pml")

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output
    assert job.output.endswith("no-such-layer\n")


def test_srun_inside_the_script_does_not_check_again(cluster):
    job = cluster.submit("--sanity-check=gemm", nodes=2, body="srun hostname && srun hostname")

    assert job.wait() == "COMPLETED"
    summary, _, rest = job.output.partition(SCRIPT_OUTPUT)
    assert summary.count(PASSED) == 1
    assert sorted(rest.split()) == ["n1", "n1", "n2", "n2"]


def test_a_bare_srun_is_checked(cluster):
    result = cluster.run("srun", "--nodes=2", *cluster.gres, "--sanity-check=gemm", "hostname")

    assert (result.stdout + result.stderr).count(PASSED) == 1
    assert {"n1", "n2"} <= set(result.stdout.splitlines())


@pytest.mark.parametrize(("status", "state"), [(0, "COMPLETED"), (3, "FAILED")])
def test_the_scripts_own_status_decides_how_the_job_ends(cluster, status, state):
    job = cluster.submit("--sanity-check=gemm", body=f"exit {status}")

    assert job.wait() == state
    assert job.runs == [Run("n1", restart=0)]
    assert cluster.drained() == {}
