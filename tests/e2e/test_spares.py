"""Spare nodes stand in for bad ones without a requeue, and the script sees an ordinary, smaller job."""

import pytest

from job import Run, wait_until

DESCRIBE = """
echo "names $(scontrol show hostnames | xargs)"
echo "sizes $SLURM_NNODES $SLURM_JOB_NUM_NODES $SLURM_NTASKS $SLURM_TASKS_PER_NODE $SLURM_NODELIST"
echo "tasks $(srun hostname | sort | xargs)"
"""


def with_spares(cluster, spares, *options, nodes=4, body=DESCRIBE):
    options = ["--sanity-check=gemm,allreduce", f"--sanity-check-spares={spares}", *options]
    return cluster.submit(*options, nodes=nodes, body=body)


@pytest.mark.parametrize("fault", ["wrong-gemm", "wrong-allreduce"])
def test_a_spare_replaces_a_bad_node_with_no_requeue(cluster, fault):
    cluster.fault("n2", fault)
    job = with_spares(cluster, 1, "--ntasks-per-node=2", "--ntasks=8")

    assert job.wait() == "COMPLETED"
    assert (job.runs, job.restarts) == ([Run("n[1,3-4]", restart=0)], 0)
    assert "names n1 n3 n4\nsizes 3 3 6 2(x3) n[1,3-4]\ntasks n1 n1 n3 n3 n4 n4\n" in job.output
    assert "the job goes on without n2" in job.output
    assert list(cluster.drained()) == ["n2"]
    report = job.wait_for_report(lambda seen: seen["state"] == "passed")
    assert report["tries"][0]["dropped"] == ["n2"]


def test_healthy_spares_go_back_at_once_and_a_job_that_the_script_submits_has_none(cluster):
    # Slurm goes on counting an exclusive job on the nodes that it gave back.
    cluster.altered = True
    child = "sbatch --nodes=2 --exclusive --wait --wrap='echo child on $SLURM_JOB_NUM_NODES' --output=child"
    job = with_spares(cluster, 2, "--exclusive", body=f"{DESCRIBE}\n{child}")

    assert job.wait() == "COMPLETED"
    assert "went back to Slurm" in job.output
    assert "sizes 2 2" in job.output
    assert "child on 2" in cluster.read("child")
    assert cluster.drained() == {}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("sbatch --nodes=2 --sanity-check-spares=2 --wrap=true", "no node would be left"),
        ("sbatch --nodes=2-4 --sanity-check-spares=3 --wrap=true", "no node would be left"),
        ("sbatch --sanity-check-spares=1 --wrap=true", "give --nodes too"),
        ("sbatch --nodes=4 --sanity-check-spares=-1 --wrap=true", "--sanity-check-spares: "),
        ("sbatch --nodes=4 --sanity-check-spares=3 --wrap=true", "the site allows at most 2"),
        ("sbatch --nodes=2 --sanity-check-spares=1 : --nodes=2 --wrap=true", "heterogeneous"),
        ("srun --nodes=2 --sanity-check-spares=1 true", "only sbatch"),
        ("salloc --nodes=2 --sanity-check-spares=1 true", "only sbatch"),
    ],
)
def test_spares_that_make_no_sense_are_refused_at_submission(cluster, command, complaint):
    cluster.configure("policy = { allow = { spares = 2; }; };")
    refusal = cluster.run(*command.split(), status=None)

    assert refusal.returncode != 0
    assert complaint in refusal.stderr
    assert cluster.job_ids() == []


@pytest.mark.slow
@pytest.mark.parametrize("bad", [["n1"], ["n2", "n3"]])
def test_a_bad_batch_host_or_too_many_bad_nodes_restart_the_job(cluster, bad):
    cluster.start(6)
    for node in bad:
        cluster.fault(node, "wrong-gemm")
    job = with_spares(cluster, 1)

    assert job.wait() == "COMPLETED"
    assert [run.restart for run in job.runs] == [1]
    assert "sizes 3 3" in job.output
    assert sorted(cluster.drained()) == bad


@pytest.mark.slow
def test_a_node_that_fails_its_prolog_and_one_that_fails_the_gate_are_both_replaced(cluster):
    cluster.start(6)
    cluster.fault("n2", "wrong-gemm")
    cluster.fault("n4", "wrong-allreduce")
    job = with_spares(cluster, 3, nodes=6)

    assert job.wait() == "COMPLETED"
    assert (len(job.runs), job.restarts) == (1, 0)
    assert "sizes 3 3" in job.output
    assert sorted(cluster.drained()) == ["n2", "n4"]


@pytest.mark.slow
def test_a_total_of_gpus_shrinks_with_the_job(cluster):
    if cluster.gres:
        pytest.skip("each node has one GPU")
    job = with_spares(cluster, 1, "--gpus=16", body='echo "gpus $SLURM_GPUS"; srun printenv CUDA_VISIBLE_DEVICES')

    assert job.wait() == "COMPLETED"
    assert "gpus 12\n" + "0,1,2,3\n" * 3 in job.output


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["SchedulerParameters=disable_job_shrink", "SlurmctldParameters=enable_stepmgr"])
def test_where_a_job_cannot_shrink_it_says_so_and_a_bad_node_restarts_it(cluster, setting):
    if "stepmgr" in setting and cluster.slurm_release() < (24, 5):
        pytest.skip("stepmgr came with Slurm 24.05")
    cluster.start(5, {"slurm.conf": f"{setting}\nPrologFlags=Alloc,DeferBatch,Contain\n"})
    cluster.fault("n2", "wrong-gemm")
    job = with_spares(cluster, 1)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=1)]
    assert "Slurm cannot take nodes from this job" in job.output
    assert "tasks n1 n3 n4\n" in job.output


@pytest.mark.slow
def test_the_nodes_that_lie_closest_together_stay(cluster):
    leaves = "SwitchName=a Nodes=n[1,3,5]\nSwitchName=b Nodes=n[2,4]\nSwitchName=top Switches=a,b\n"
    cluster.start(5, {"slurm.conf": "TopologyPlugin=topology/tree\n", "topology.conf": leaves})
    job = with_spares(cluster, 2, nodes=5)

    assert job.wait() == "COMPLETED"
    assert "tasks n1 n3 n5\n" in job.output


@pytest.mark.slow
def test_nodes_leave_a_block_in_whole_segments(cluster):
    if cluster.slurm_release() < (24, 5):
        pytest.skip("--segment came with Slurm 24.05")
    blocks = "".join(f"BlockName=b{n} Nodes=n[{2 * n - 1}-{2 * n}]\n" for n in (1, 2, 3)) + "BlockSizes=2\n"
    cluster.start(6, {"slurm.conf": "TopologyPlugin=topology/block\n", "topology.conf": blocks})
    odd = cluster.run("sbatch", "--nodes=6", "--segment=2", "--sanity-check-spares=1", "--wrap=true", status=None)
    assert "a multiple of 2" in odd.stderr
    cluster.fault("n3", "wrong-gemm")
    job = with_spares(cluster, 2, "--segment=2", nodes=6)

    assert job.wait() == "COMPLETED"
    assert job.restarts == 0
    assert "tasks n1 n2 n5 n6\n" in job.output


@pytest.mark.slow
def test_a_task_of_an_array_has_spares_and_asks_for_them_again_after_a_requeue(cluster):
    job = with_spares(cluster, 1, "--array=1", body="sleep 300")
    job.wait_for_start()
    job.requeue_by_hand(f"{job.id}_1")

    runs = wait_until("the second start", lambda: job.runs, lambda seen: len(seen) == 2)
    for run in runs:
        assert len(cluster.run("scontrol", "show", "hostnames", run.nodes).stdout.split()) == 3


@pytest.mark.slow
def test_a_job_that_has_shrunk_restarts_at_once_after_a_fault(cluster):
    cluster.start(5)
    cluster.watch_kernel_logs("requeue_after_fault = true;")
    body = '[ "$SANITY_CHECK_RESTART_COUNT" = 1 ] || { until [ -e go ]; do sleep 0.1; done; exit 1; }'
    job = with_spares(cluster, 1, body=body + DESCRIBE)
    job.wait_for_start()
    cluster.log_to_kernel("n1", cluster.fatal_message)
    (cluster.home / "go").touch()

    wait_until("the second start", lambda: len(job.runs) == 2)
    assert job.wait() == "COMPLETED"
    assert "try 1 was requeued: while it ran, n1" in job.output
    assert "sizes 3 3" in job.output
