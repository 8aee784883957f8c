"""Nothing that a job's owner does to their own checks drains a node or pages an administrator."""

import json
import re

import pytest

from job import Run, wait_until

HOSTILE_TEXT = "a'b\"c$(touch${IFS}owned)`id`;%n\x1b[2J[sanity#0 requeued x]"


def page_into_a_file(cluster, more=""):
    command = f'["/bin/sh", "-c", "cat >>{cluster.home}/paged"]'
    cluster.configure(f"notify = {{ command = {command}; inconclusive_in_a_row = 1; }}; {more}")


def assert_nobody_was_paged(cluster):
    cluster.wait_until_no_program_runs()
    assert cluster.read("paged") == ""


def plea(cluster, request, *findings):
    """Shell code with which a job tells root that it saw these."""
    (cluster.home / "claim").write_text(json.dumps({"say": "saw", "findings": findings}) + "\n")
    stage = cluster.folder / "libexec/sanity-check/stage"
    return f"SANITY_CHECK_APPEAL='{request}' srun -N1 -n1 {stage} plead <claim"


def test_a_killed_check_step_is_repeated_by_root(cluster):
    cluster.fault("n2", "hang-allreduce", only="gate")
    job = cluster.submit("--sanity-check=allreduce", nodes=2)
    wait_until("the gate's step", lambda: f"{job.id}.0" in cluster.run("squeue", "--steps", "--format=%i").stdout)
    cluster.run("scancel", "--signal=KILL", f"{job.id}.0")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-2]", restart=0)]
    assert "checked the nodes again" in job.output
    assert cluster.drained() == {}


def test_a_faked_accusation_is_acquitted(cluster):
    fault = {"check": "gemm", "node": "n2", "verdict": "fault", "summary": HOSTILE_TEXT}
    job = cluster.submit(nodes=3, body=plea(cluster, "1sanity-check=gemm,allreduce", fault))

    assert job.wait() == "COMPLETED"
    assert "checked the nodes again" in job.output
    assert cluster.drained() == {}
    assert "\x1b" not in cluster.run("sanity-check", "report", job.id, status=None).stdout


def test_an_owners_text_about_storage_pages_nobody_and_suspects_no_node(cluster):
    page_into_a_file(cluster)
    claims = [
        {"check": check, "node": "n1", "verdict": verdict, "summary": "wrong result: wake up"}
        for check, verdict in (("storage", "fault"), ("storage", "warn"), ("burn", "fault"))
    ]
    job = cluster.submit(body=plea(cluster, "1sanity-check=storage", *claims))

    assert job.wait() == "FAILED"
    assert "wake up" in job.admin_comment
    assert_nobody_was_paged(cluster)
    assert list(cluster.folder.glob("shared/nodes/*/[0-9]*.json")) == []


def test_an_appeal_that_poses_as_the_jobs_start_drains_nothing(cluster):
    # The cut stands for the owner's own flood.
    page_into_a_file(cluster, 'limits = { pair_hang_timeout = "3s"; };')
    cluster.fault("n2", "cut-link")
    claim = {"check": "allreduce", "verdict": "fault", "summary": "hung"}
    job = cluster.submit(nodes=3, body=plea(cluster, "0sanity-check=allreduce", claim))

    assert job.wait() == "FAILED"
    assert "undecided: n2 " in job.output
    assert cluster.drained() == {}
    assert_nobody_was_paged(cluster)


def test_a_hang_beside_another_job_costs_no_node(cluster):
    page_into_a_file(cluster, 'limits = { collective_hang_timeout = "4s"; pair_hang_timeout = "3s"; };')
    cluster.run("sbatch", "--nodelist=n2", "--mem=1", "--wrap=sleep 300")
    wait_until("the other job", lambda: cluster.run("squeue", "--noheader", "--states=running").stdout)
    # The cut stands for that job's flood: root cannot tell them apart.
    cluster.fault("n2", "cut-link")
    job = cluster.submit("--sanity-check=allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=1)]
    assert cluster.drained() == {}
    cluster.run("scancel", "--partition=train")
    assert_nobody_was_paged(cluster)


def test_a_short_timeout_fails_the_job_and_no_node(cluster):
    page_into_a_file(cluster)
    cluster.fault("n2", "hang-allreduce")
    job = cluster.submit(
        "--sanity-check=allreduce", "--sanity-check-timeout=1s", "--sanity-check-on-fail=stop", nodes=3
    )

    assert job.wait() == "FAILED"
    assert job.runs == []
    assert "took longer than 1 s" in job.admin_comment
    assert cluster.drained() == {}
    assert_nobody_was_paged(cluster)


@pytest.mark.quiet
def test_a_slow_link_under_the_owners_own_step_only_warns(cluster):
    # The rate limit stands for a step that floods the link: root cannot tell them apart.
    cluster.fault("n2", "slow-link")
    with cluster.node_checks_held():
        job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3)
        job.wait_for_nodes()
        step = f"srun --jobid={job.id} --overlap --nodes=1 --ntasks=1 --nodelist=n2 sleep 300"
        cluster.run("sh", "-c", f"SANITY_CHECK_OWN_STEP=1 {step} >/dev/null 2>&1 &")

    assert job.wait() == "COMPLETED"
    assert "while other work ran there" in job.output
    assert cluster.drained() == {}


def test_a_forged_request_does_not_switch_off_required_checks(cluster):
    cluster.configure('policy = { required_checks = ["gemm"]; on_fail = "stop"; };')
    cluster.fault("n1", "wrong-gemm")
    forged = "SLURM_SPANK_SANITY_CHECK=sanity-check=none;../../etc=" + "x" * 5000
    job = cluster.submit(prefix=["env", forged])

    assert job.wait() == "CANCELLED"
    assert list(cluster.drained()) == ["n1"]


def test_a_forged_request_does_not_switch_off_required_checks_across_nodes(cluster):
    cluster.configure('policy = { required_checks = ["allreduce"]; };')
    job = cluster.submit(nodes=2, prefix=["env", "SLURM_SPANK_SANITY_CHECK=gemm"])

    assert job.wait() == "COMPLETED"
    assert re.search(r"^  allreduce +pass", job.output, re.M)


def test_a_jobs_name_and_comment_stay_text(cluster):
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", f"--job-name={HOSTILE_TEXT}", f"--comment={HOSTILE_TEXT}")

    assert job.wait() == "COMPLETED"
    assert job.admin_comment.count("[sanity#") == 1
    assert list(cluster.folder.rglob("owned")) == []


def test_root_does_not_write_through_the_owners_output_link(cluster):
    guarded = cluster.folder / "shared/roots-own"
    guarded.write_text("untouched")
    cluster.run("ln", "-s", guarded, "link.out")
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=stop", "--output=link.out")

    assert job.wait() == "CANCELLED"
    cluster.wait_until_no_program_runs()
    assert guarded.read_text() == "untouched"
