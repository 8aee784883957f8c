"""Every way to submit."""

import pytest

from job import Job, Run, wait_until

PASSED = "sanity-check: passed"


def test_only_the_affected_task_of_an_array_is_requeued(cluster):
    cluster.fault("n2", "wrong-gemm")
    # The last task has the array's own id, and is the one that lands on n2.
    array = cluster.submit(
        "--sanity-check=gemm", "--array=0-1", "--exclusive", body="until [ -e go ]; do sleep 0.1; done"
    )
    array.wait_for_start()
    (cluster.home / "go").touch()
    wait_until("the array to end", lambda: not cluster.run("squeue", "--noheader").stdout)

    assert array.runs == [Run("n3", restart=1)]
    assert Job(cluster, array.id + 1).runs == [Run("n1", restart=0)]
    assert "try 1 was requeued" in (cluster.home / f"slurm-{array.id}_1.out").read_text()


def test_each_component_of_a_heterogeneous_job_is_checked_and_the_whole_is_requeued(cluster):
    cluster.fault("n3", "wrong-gemm")
    second = [":", "--nodes=2", "--exclusive", *cluster.gres]
    job = cluster.submit("--sanity-check=gemm,allreduce", "--exclusive", *second)

    def ended():
        # Only backfill starts such a job, and it rests until something changes.
        cluster.run("scontrol", "update", f"JobId={job.id}", "Comment=poke", root=True, status=None)
        return not cluster.run("squeue", "--noheader").stdout

    wait_until("the job to end", ended)
    assert [run.restart for run in job.runs] == [1]
    assert list(cluster.drained()) == ["n3"]
    assert "try 1 was requeued: n3" in job.output
    assert job.output.count(PASSED) == 2


def test_two_jobs_share_a_node(cluster):
    if cluster.gres:
        pytest.skip("each node has one GPU")
    both_run = "touch up-$SLURM_JOB_ID; until [ $(ls up-* | wc -l) = 2 ]; do sleep 0.1; done"
    jobs = [
        cluster.submit("--sanity-check=gemm,allreduce", "--nodelist=n[1-2]", "--mem=200M", nodes=2, body=both_run)
        for _ in range(2)
    ]

    for job in jobs:
        assert job.wait() == "COMPLETED"
        assert PASSED in job.output


def test_a_job_submitted_from_a_checked_job_is_checked_once(cluster):
    inner = f"sbatch --parsable {' '.join(cluster.gres)} --wrap='srun true; srun true' >inner"
    assert cluster.submit("--sanity-check=gemm", body=inner).wait() == "COMPLETED"
    child = Job(cluster, int((cluster.home / "inner").read_text()))

    assert child.wait() == "COMPLETED"
    assert child.output.count(PASSED) == 1


def test_container_settings_do_not_reach_the_checks(cluster):
    container = ["SLURM_CONTAINER=/nowhere", "PYXIS_CONTAINER_IMAGE=none", "SLURM_TASK_PROLOG=/bin/false"]
    job = cluster.submit("--sanity-check=gemm,allreduce", "--export=ALL," + ",".join(container), nodes=2)

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output


def test_when_restart_waits_for_a_restart_and_preemptions_are_not_counted(cluster):
    requeue_once = '[ "$SLURM_RESTART_COUNT" ] || { touch first; exec sleep 300; }'
    job = cluster.submit(
        "--sanity-check=gemm", "--sanity-check-when=restart", "--sanity-check-max-restarts=1", body=requeue_once
    )
    wait_until("the first start", (cluster.home / "first").exists)
    assert "sanity-check" not in job.output
    cluster.fault("n1", "wrong-gemm")
    job.requeue_by_hand()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n1", restart=0), Run("n2", restart=2)]
    assert PASSED in job.output


def test_a_parameter_is_used_within_the_sites_limit(cluster):
    cluster.configure('policy = { allow = { checks = ["allreduce"]; set = ["allreduce.size=2M"]; }; };')
    job = cluster.submit("--sanity-check=gemm,allreduce", "--sanity-check-set=allreduce.size=1G", nodes=2)

    assert job.wait() == "COMPLETED"
    assert "at 2 MiB" in job.output
    assert "The site limits allreduce.size to 2097152." in job.output
    assert "does not let jobs ask for gemm" in job.output
    assert "TFLOP/s" not in job.output
