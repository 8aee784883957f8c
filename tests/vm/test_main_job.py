"""Jobs on healthy nodes."""

import re

from job import SCRIPT_OUTPUT, Run

CHECKS = "--sanity-check=gemm,allreduce"


def assert_the_gate_itself_passed(output):
    assert "sanity-check: passed in " in output
    assert re.search(r"gemm.*\d [GT]FLOP/s", output)
    assert re.search(r"allreduce.*\d GB/s busbw", output)
    assert "inconclusive" not in output
    assert "checked the nodes again" not in output


def test_sbatch(cluster):
    job = cluster.submit(CHECKS, nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert_the_gate_itself_passed(job.output.partition(SCRIPT_OUTPUT)[0])
    report = job.wait_for_report(lambda seen: seen["state"] == "passed")
    passed = {finding["check"] for finding in report["tries"][0]["findings"] if finding["verdict"] == "pass"}
    assert passed >= {"gemm", "allreduce", "fabric"}
    assert cluster.drained() == {}


def test_srun(cluster):
    result = cluster.run("srun", "--nodes=3", CHECKS, "hostname")

    assert_the_gate_itself_passed(result.stdout + result.stderr)
    assert set(cluster.nodes) <= set(result.stdout.splitlines())
    assert cluster.drained() == {}


def test_a_job_too_small_for_the_gate_is_told_so_and_runs(cluster):
    job = cluster.submit(CHECKS, "--mem=48M", nodes=3)

    assert job.wait() == "COMPLETED"
    assert "the job is too small" in job.output
    assert re.search(r"checked the nodes again in .*: passed", job.output)
    steps = cluster.run("sacct", "--noheader", f"--jobs={job.id}", "--format=State%20").stdout
    assert "COMPLETED" in steps
    assert "OUT_OF_MEMORY" not in steps


def test_an_output_file_that_cannot_be_opened_costs_no_node(cluster):
    job = cluster.submit("--sanity-check=gemm", "--output=/forbidden/x")

    assert job.wait() == "FAILED"
    assert job.runs == []
    cluster.wait_until_no_job_runs()
    assert cluster.drained() == {}
    cluster.wait_until_no_program_runs()
    assert cluster.drained() == {}
