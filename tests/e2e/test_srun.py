"""Jobs and steps that Slurm cannot requeue."""

from job import wait_until
from slurm_commands import SlurmCommands


def srun(cluster, *options, nodes=3, status=0):
    command = ["srun", f"--nodes={nodes}", *cluster.gres, *options, "touch", "ran"]
    return cluster.run(*command, status=status)


def test_root_confirms_for_a_bare_srun_and_the_command_fails(cluster):
    cluster.drop_gpu_floors()
    cluster.fault("n2", "slow-gemm")
    result = srun(cluster, "--sanity-check=gemm", status=None)

    assert result.returncode != 0
    assert not (cluster.home / "ran").exists()
    assert "Run the command again" in result.stderr
    assert list(cluster.drained()) == ["n2"]


def test_a_slow_link_fails_a_bare_srun_and_is_left_to_the_idle_sweep(cluster):
    cluster.fault("n2", "slow-link")
    result = srun(cluster, "--sanity-check=allreduce", status=None)

    assert "undecided: n2 slow" in result.stderr
    assert not (cluster.home / "ran").exists()
    assert cluster.drained() == {}


def test_root_acquits_for_a_bare_srun(cluster):
    cluster.fault("n2", "wrong-allreduce", only="gate")
    result = srun(cluster, "--sanity-check=allreduce", nodes=2)

    assert "checked the nodes again" in result.stderr
    assert (cluster.home / "ran").exists()


def test_a_fault_in_the_prolog_ends_a_bare_srun(cluster):
    cluster.fault("n2", "wrong-gemm")
    result = srun(cluster, "--sanity-check=gemm", status=None)

    assert result.returncode != 0
    assert not (cluster.home / "ran").exists()
    assert list(cluster.drained()) == ["n2"]


def test_an_allocation_is_checked_once(cluster):
    steps = "srun true && srun true"
    result = cluster.run("salloc", "--nodes=2", *cluster.gres, "--sanity-check=gemm,allreduce", "sh", "-c", steps)

    assert result.stderr.count("sanity-check: passed in") == 1


def test_no_step_runs_in_an_allocation_that_failed(cluster):
    cluster.fault("n2", "wrong-allreduce")
    steps = "srun touch ran; srun touch ran"
    cluster.run("salloc", "--nodes=2", *cluster.gres, "--sanity-check=allreduce", "sh", "-c", steps, status=None)

    assert not (cluster.home / "ran").exists()


def test_a_step_that_asks_is_checked_afresh_and_fails_alone(cluster):
    body = "touch waiting; until [ -e go ]; do sleep 0.1; done; srun --sanity-check=gemm touch ran || echo step failed"
    job = cluster.submit("--sanity-check=gemm", nodes=2, body=body)
    wait_until("the script to start", (cluster.home / "waiting").exists)
    cluster.fault("n2", "wrong-gemm")
    (cluster.home / "go").touch()

    assert job.wait() == "COMPLETED"
    assert "step failed" in job.output
    assert "the step was stopped" in job.output
    assert "stopped" not in job.admin_comment
    assert [each["outcome"] for each in job.wait_for_report(lambda seen: seen["tries"])["tries"]] == ["ran"]
    assert not (cluster.home / "ran").exists()
    # It ran beside the owner's load, so only the idle sweep can convict.
    assert cluster.drained() == {}
    cluster.wait_for_incidents("n2", 1)
    cluster.wait_until_unused("n2")
    cluster.sweep("n2")
    assert list(cluster.drained()) == ["n2"]


def outlast_credential(cluster):
    cluster.start(3, {"slurm.conf": f"AuthInfo=socket={cluster.folder}/run/munge.socket,cred_expire=5\n"})
    slurm = SlurmCommands(cluster, 'case $call in *"agent gate"*) sleep 7;; esac')
    cluster.configure(slurm.setting)
    return slurm


def test_checks_that_outlast_the_steps_credential_still_let_it_run(cluster):
    slurm = outlast_credential(cluster)
    task = 'echo "$(hostname) $SLURM_SANITY_CHECK_HOLD"; exit 7'
    options = ["--nodes=2", "--ntasks-per-node=2", "--export=NONE", *cluster.gres, "--sanity-check=gemm,allreduce"]
    result = cluster.run("srun", *options, "/bin/sh", "-c", task, status=7)

    assert "sanity-check: passed in" in result.stderr
    assert sorted(result.stdout.split()) == ["n1", "n1", "n2", "n2"]
    assert slurm.calls("release-here")


def test_tasks_that_were_held_never_start_after_a_failure(cluster):
    outlast_credential(cluster)
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit(nodes=3, body="srun --sanity-check=allreduce touch ran || srun echo next step")

    assert job.wait() == "COMPLETED"
    assert not (cluster.home / "ran").exists()
    assert job.output.count("next step") == 3


def test_no_component_of_a_heterogeneous_step_starts_before_a_late_failure(cluster):
    outlast_credential(cluster)
    cluster.fault("n2", "wrong-allreduce")
    step = "srun --sanity-check=allreduce --nodes=1 touch ran : --nodes=2 touch ran"
    job = cluster.submit(nodes=3, body=f"{step} || echo refused")

    assert job.wait() == "COMPLETED"
    assert "refused" in job.output
    assert "wrong result" in job.output
    assert not (cluster.home / "ran").exists()


def test_with_slurms_default_credential_srun_waits_by_itself(cluster):
    slurm = SlurmCommands(cluster, 'case $call in *"agent gate"*) sleep 3;; esac')
    cluster.configure(slurm.setting)
    srun(cluster, "--sanity-check=allreduce")
    assert (cluster.home / "ran").exists()
    assert not slurm.calls("release-here")

    (cluster.home / "ran").unlink()
    cluster.fault("n2", "wrong-allreduce")
    assert srun(cluster, "--sanity-check=allreduce", status=None).returncode != 0
    assert not (cluster.home / "ran").exists()
    assert list(cluster.drained()) == ["n2"]
