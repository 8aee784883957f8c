"""A wrong threshold cannot empty the cluster."""

import json

from job import Run, wait_until

WRONG_FLOOR = 'gemm = { floors = ( { model = "cpu"; tflops = 1e5; }, { model = "NVIDIA"; tflops = 1e5; } ); };'


def brake(cluster, action="status"):
    return json.loads(cluster.run("sanity-check", "brake", action, "--json", root=action != "status").stdout)


def trip(cluster, policy=""):
    cluster.configure(f"policy = {{ brake = {{ max_nodes = 1; }}; {policy} }};")
    cluster.run("scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=sanity: gemm slow", root=True)
    assert brake(cluster)["state"] == "tripped"


def test_prologs_that_all_fail_at_once_do_not_overshoot(cluster):
    cluster.start(8)
    cluster.configure(f'turn_lock = ""; policy = {{ brake = {{ max_nodes = 2; }}; on_fail = "stop"; }}; {WRONG_FLOOR}')
    job = cluster.submit("--sanity-check=gemm", nodes=8)

    assert job.wait() == "CANCELLED"
    assert 1 <= len(cluster.drained()) <= 2


def test_a_drain_still_counts_when_the_cloud_has_replaced_its_node(cluster):
    cluster.configure('policy = { brake = { max_nodes = 1; }; on_fail = "stop"; };')
    cluster.fault("n1", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm").wait() == "CANCELLED"
    cluster.wait_until_unused("n1")
    cluster.resume("n1")
    assert (brake(cluster)["state"], brake(cluster)["drained"]) == ("tripped", 0)

    job = cluster.submit("--sanity-check=gemm", "--nodelist=n1")
    assert job.wait() == "CANCELLED"
    assert "limit on drained nodes" in job.wait_for_output("the job was stopped")
    assert cluster.drained() == {}


def test_once_tripped_the_sites_default_checks_only_observe(cluster):
    trip(cluster, 'default_checks = ["gemm"];')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n1", restart=0)]
    assert "limit on drained nodes" in job.output
    assert list(cluster.drained()) == ["n4"]


def test_once_tripped_jobs_still_avoid_a_lost_gpu(cluster):
    trip(cluster)
    cluster.fault("n1", "gpu-lost")
    job = cluster.submit()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n2", restart=1)]
    assert list(cluster.drained()) == ["n4"]


def test_a_job_that_asked_is_held_until_the_brake_is_released(cluster):
    trip(cluster)
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm")
    held_by_its_owner = cluster.submit("--hold")
    job.wait_until_held()
    assert "[sanity#0 held n1: gemm" in job.admin_comment
    assert "limit on drained nodes" in job.wait_for_output("the job was held")

    cluster.fault("n1", "none")
    wait_until("the job to be listed", lambda: brake(cluster)["held_jobs"])
    assert brake(cluster, "off")["released_jobs"] == [str(job.id)]
    assert job.wait() == "COMPLETED"
    assert held_by_its_owner.state == "PENDING"


def test_the_switch_makes_every_check_observe(cluster):
    assert "as root" in cluster.run("sanity-check", "brake", "on", status=2).stderr
    assert brake(cluster, "on")["state"] == "on"
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm")
    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n1", restart=0)]
    assert cluster.drained() == {}

    assert brake(cluster, "off")["state"] == "off"
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    assert list(cluster.drained()) == ["n1"]
