"""Cancellation, a missing controller, killed processes and broken disks are no evidence about a node."""

import os
import signal

import pytest

from job import Run, wait_until


def test_a_job_cancelled_during_a_failing_prolog_stays_cancelled(cluster):
    cluster.fault("n1", "wrong-gemm")
    with cluster.node_checks_held():
        job = cluster.submit("--sanity-check=gemm")
        cluster.wait_for_program("stage prolog")
        cluster.run("scancel", job.id)

    assert job.wait() == "CANCELLED"
    assert (job.restarts, job.runs) == (0, [])


@pytest.mark.parametrize("moment", ["agent gate", "agent confirm"])
def test_cancelling_during_a_check_drains_nothing_and_leaves_nothing(cluster, moment):
    cluster.fault("n2", "hang-allreduce" if moment == "agent gate" else "wrong-allreduce")
    cluster.fault("n3", "hang-allreduce", only="confirm")
    job = cluster.submit("--sanity-check=allreduce", nodes=3)
    cluster.wait_for_program(moment)
    cluster.run("scancel", job.id)

    assert job.wait() == "CANCELLED"
    cluster.wait_until_no_program_runs()
    assert (job.restarts, job.runs, cluster.drained()) == (0, [], {})


def test_the_time_limit_during_a_confirmation_drains_nothing(cluster):
    cluster.configure('limits = { pair_hang_timeout = "200s"; };')
    cluster.fault("n1", "wrong-allreduce", only="gate")
    cluster.fault("n2", "hang-allreduce", only="confirm")
    job = cluster.submit("--sanity-check=allreduce", "--time=10", nodes=3)
    cluster.wait_for_program("agent confirm")
    cluster.run("scontrol", "update", f"JobId={job.id}", "EndTime=now+2", root=True)

    assert job.wait() == "TIMEOUT"
    cluster.wait_until_no_program_runs()
    assert (job.runs, cluster.drained()) == ([], {})


def test_a_drain_waits_for_a_controller_that_restarts(cluster):
    cluster.fault("n1", "wrong-gemm")
    with cluster.node_checks_held():
        job = cluster.submit("--sanity-check=gemm")
        cluster.wait_for_program("stage prolog")
        cluster.stop_controller()
    cluster.wait_for_program("squeue", owned=False)
    cluster.start_controller()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n2", restart=1)]
    assert cluster.drained()["n1"].startswith("sanity: gemm")


def test_with_no_controller_a_confirmed_fault_fails_the_prolog(cluster):
    (cluster.home / "gone.conf").write_text(
        "ClusterName=gone\nSlurmctldHost=login\nSlurmctldPort=1\nMessageTimeout=1\n"
    )
    (cluster.home / "sanity-check.conf").write_text(
        f'state_dir = "{cluster.home}/state"; limits = {{ controller_wait = "1s"; }};'
        'drills = ( { fault = "wrong-gemm"; } );'
    )
    slurmd = [f"SLURM_CONF={cluster.home}/gone.conf", "SLURM_JOB_ID=9", "SLURMD_NODENAME=n1"]
    prolog = cluster.folder / "libexec/sanity-check/prolog"

    cluster.run("env", "-i", *slurmd, prolog, root=True, status=0)
    cluster.run("env", "-i", *slurmd, "SPANK_SANITY_CHECK=sanity-check=gemm", prolog, root=True, status=1)

    # A low figure is no reason to drain past the brake.
    conf = cluster.home / "sanity-check.conf"
    floor = 'gemm = { floors = ( { model = "cpu"; tflops = 1e5; } ); };'
    conf.write_text(conf.read_text().partition("drills")[0] + floor)
    cluster.run("env", "-i", *slurmd, "SPANK_SANITY_CHECK=sanity-check=gemm", prolog, root=True, status=0)


@pytest.mark.parametrize("victim", ["stage prolog", "stage warden", "stage script", "agent gate", "collective-"])
def test_killing_one_of_our_processes_drains_nothing_and_stops_no_job(cluster, victim):
    cluster.configure('limits = { collective_hang_timeout = "4s"; };')
    cluster.fault("n2", "hang-allreduce", only="gate")
    with cluster.node_checks_held():
        job = cluster.submit("--sanity-check=gemm,allreduce", nodes=2)
        if victim == "stage prolog":
            os.kill(cluster.wait_for_program(victim), signal.SIGKILL)
    if victim != "stage prolog":
        cluster.wait_for_program("collective-")
        os.kill(cluster.wait_for_program(victim), signal.SIGKILL)

    # Without its warden, a job believes the hang that it saw.
    assert job.wait() == ("FAILED" if victim == "stage warden" else "COMPLETED")
    cluster.wait_until_no_program_runs()
    assert cluster.drained() == {}


def test_a_full_disk_drains_nothing_and_a_fault_is_still_acted_on(cluster):
    cluster.fill_state_disk("n1")
    healthy = cluster.submit("--sanity-check=gemm")
    assert healthy.wait() == "COMPLETED"
    assert cluster.drained() == {}

    cluster.fault("n1", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    assert list(cluster.drained()) == ["n1"]


def test_a_corrupt_store_is_started_afresh(cluster):
    cluster.watch_kernel_logs()
    first = cluster.submit("--sanity-check=gemm")
    assert first.wait() == "COMPLETED"
    for path in (cluster.folder / "nodes/n1/state").rglob("*.json"):
        path.write_bytes(b'{"format": 1, "\xff')

    second = cluster.submit("--sanity-check=gemm")
    assert second.wait() == "COMPLETED"
    assert "sanity-check: passed in" in second.output


def test_a_shared_dir_that_hangs_holds_one_process_and_the_records_follow_later(cluster):
    shared = cluster.home / "shared"
    shared.mkdir(mode=0o755)
    cluster.altered = True
    os.mkfifo(shared / "brake")
    cluster.configure(f'shared_dir = "{shared}";')
    jobs = [cluster.submit("--sanity-check=gemm", "--nodelist=n1") for _ in range(3)]
    assert [job.wait() for job in jobs] == 3 * ["COMPLETED"]
    wait_until("all but one to give up", lambda: len(cluster.programs()) == 1)

    with (shared / "brake").open("w") as stuck:
        (shared / "brake").unlink()
        stuck.write("off 0")
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "COMPLETED"
    for job in jobs:
        job.wait_for_report(lambda report: report["state"] == "passed")


@pytest.mark.parametrize("trouble", ["hangs", "refuses root", "is open to all"])
def test_a_troubled_shared_dir_delays_no_drain_and_loses_no_record(cluster, trouble):
    shared = cluster.home / "shared"
    if trouble == "refuses root":
        shared.write_text("")
    else:
        shared.mkdir()
        shared.chmod(0o755 if trouble == "hangs" else 0o1777)
    if trouble == "hangs":
        cluster.altered = True
        os.mkfifo(shared / "brake")
    cluster.configure(f'shared_dir = "{shared}";')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=stop")

    assert job.wait() == "CANCELLED"
    assert list(cluster.drained()) == ["n1"]
    assert "wrong result" in (cluster.folder / f"nodes/n1/state/jobs/{job.id}/0.prolog.n1.json").read_text()
    assert trouble != "is open to all" or list(shared.iterdir()) == []
