"""From a drain back into service."""

import json
import time

import pytest

from job import Run, wait_until

# On the login host: prints a line when it listens, and then the body of one request.
LISTENER = """
import http.server
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode().replace("\\n", " "), flush=True)
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("10.77.0.254", 8099), Hook)
print("{}", flush=True)
server.handle_request()
"""


def admin(cluster, *command, status=0):
    return cluster.run("sanity-check", *command, root=True, status=status).stdout


def drain_by_drill(cluster, node, drill="wrong-gemm"):
    cluster.fault(node, drill)
    job = cluster.submit("--sanity-check=gemm", f"--nodelist={node}")
    assert job.wait() == "CANCELLED"
    assert node in cluster.drained()
    cluster.wait_until_unused(node)
    return job


def test_resume_is_not_misled_by_the_cpus_of_a_job_that_has_gone(cluster):
    # Two jobs, so that the controller counts the node's CPUs while one of them still runs.
    cluster.run("sbatch", "--nodelist=n1", "--wrap=touch started; sleep 300")
    wait_until("the first job", (cluster.home / "started").exists)
    cluster.fault("n1", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    cluster.fault("n1", "none")
    assert "must have no job" in admin(cluster, "resume", "n1", "--repaired", status=None)
    cluster.run("scancel", "--partition=train")
    # sinfo would have them counted again.
    wait_until("the job to end", lambda: not cluster.run("squeue", "--noheader").stdout)

    assert "n1: resumed" in admin(cluster, "resume", "n1", "--despite-wrong-result")


def test_the_whole_way(cluster):
    (cluster.home / "listener.py").write_text(LISTENER)
    heard = cluster.home / "heard"
    cluster.run("sh", "-c", "/usr/bin/python3 listener.py >heard 2>/dev/null &")
    wait_until("the listener", lambda: heard.exists() and heard.read_text())
    cluster.configure('notify = { webhooks = ( { url = "http://10.77.0.254:8099/hook"; } ); };')
    drain_by_drill(cluster, "n2")

    message = wait_until("the notification", lambda: heard.read_text().splitlines()[1:])[0]
    assert json.loads(message)["schema"] == 1
    for word in ("n2", "wrong result", (cluster.folder / "user").read_text().strip()):
        assert word in message
    listing = cluster.run("sanity-check", "nodes", status=None).stdout
    assert "n2" in listing
    assert "wrong result" in listing

    assert "n2: not resumed: gemm" in admin(cluster, "resume", "--repaired", "n2", status=1)
    assert list(cluster.drained()) == ["n2"]

    cluster.fault("n2", "none")
    assert "n2: passed" in admin(cluster, "retest", "n2")
    assert "n2: not resumed: it gave a wrong result" in admin(cluster, "resume", "n2", status=3)
    assert list(cluster.drained()) == ["n2"]
    assert "n2: resumed" in admin(cluster, "resume", "--repaired", "n2")
    job = cluster.submit("--sanity-check=gemm", "--nodelist=n2")
    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n2", restart=0)]
    assert "wrong result" in cluster.run("sanity-check", "history", "n2", status=None).stdout


@pytest.mark.quiet
def test_a_link_is_retested_with_idle_partners(cluster):
    cluster.fault("n2", "slow-link")
    reason = "Reason=sanity: allreduce slow 0.03 GB/s, peers 1.00 (job 1)"
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", reason, root=True)
    assert "n2: not resumed: allreduce slow" in admin(cluster, "resume", "n2", status=1)

    cluster.fault("n2", "none")
    job = cluster.submit("--nodelist=n[1,3]", nodes=2, body="sleep 300")
    job.wait_for_start()
    assert "needs 2 idle partners" in admin(cluster, "resume", "n2", status=3)
    assert "must have no job" in admin(cluster, "retest", "n1", status=3)

    cluster.run("scancel", job.id)
    job.wait()
    assert "n2: resumed" in admin(cluster, "resume", "n2")
    assert "No reservations" in cluster.run("scontrol", "show", "reservation").stdout


def test_nodes_under_maintenance_are_retested_and_resumed(cluster):
    reason = "Reason=sanity: allreduce hung in round 2 (job 1)"
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", reason, root=True)
    cluster.altered = True
    reserve = ["scontrol", "create", "reservation", "Users=root", "StartTime=now", "Duration=10"]
    cluster.run(*reserve, "Nodes=n[1-3]", "Flags=MAINT", root=True)
    cluster.run(*reserve, "Nodes=n4", root=True)
    wait_until("maintenance", lambda: "maint" in cluster.run("sinfo", "--format=%T").stdout)

    assert "n1: passed" in admin(cluster, "retest", "n1")
    assert "n4: passed" in admin(cluster, "retest", "n4")
    assert "n2: resumed" in admin(cluster, "resume", "n2")


def test_resume_acknowledges_a_held_event_and_the_sweep_does_not(cluster):
    cluster.watch_kernel_logs(more="sweep = { resume = true; };")
    cluster.log_to_kernel("n1", cluster.fatal_message)
    cluster.sweep("n1")
    assert cluster.drained()["n1"].endswith("(idle sweep)")

    cluster.sweep("n1")
    assert list(cluster.drained()) == ["n1"]
    assert "n1: resumed" in admin(cluster, "resume", "n1")
    assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"


def test_a_check_that_is_now_skipped_does_not_clear_a_node(cluster):
    reason = "Reason=sanity: nvlink gpu0 hung in copy 3 (job 1)"
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", reason, root=True)

    assert "nvlink drained it, and is now skipped" in admin(cluster, "resume", "n2", status=None)
    assert list(cluster.drained()) == ["n2"]


def test_an_administrators_own_drain_is_left_alone(cluster):
    cluster.configure("sweep = { resume = true; };")
    cluster.run("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=new fans", root=True)
    cluster.sweep("n3")
    assert "somebody else took it out of service: new fans" in admin(cluster, "resume", "n3", status=3)
    assert "only root" in cluster.run("sanity-check", "resume", "n3", status=2).stderr
    assert cluster.drained() == {"n3": "new fans"}


def test_the_sweep_resumes_a_node_that_passes_but_no_repeat_offender(cluster):
    floor = 'gemm = { floors = ( { model = "cpu"; tflops = 1e5; }, { model = "NVIDIA"; tflops = 1e5; } ); };'
    site = "sweep = { resume = true; }; history = { offender_drains = 2; };"
    for count, stays_out in ((1, False), (2, True)):
        cluster.configure(site + floor)
        drain_by_drill(cluster, "n1", "none")
        cluster.wait_for_incidents("n1", count)
        cluster.configure(site)
        cluster.sweep("n1")
        assert bool(cluster.drained()) == stays_out

    assert "repeat offender" in admin(cluster, "resume", "n1", status=3)
    assert "n1: resumed" in admin(cluster, "resume", "n1", "--repaired")


def test_the_sweep_never_resumes_after_a_wrong_result(cluster):
    cluster.configure("sweep = { resume = true; };")
    drain_by_drill(cluster, "n1")
    cluster.fault("n1", "none")
    cluster.sweep("n1")
    assert list(cluster.drained()) == ["n1"]


def test_the_sweep_retests_a_suspect(cluster):
    cluster.fault("n2", "wrong-allreduce", only="gate")
    assert cluster.submit("--sanity-check=allreduce", nodes=2).wait() == "COMPLETED"
    cluster.wait_for_incidents("n2", 1)
    assert "n2" in cluster.run("sanity-check", "nodes", status=None).stdout

    cluster.fault("n2", "wrong-allreduce")
    cluster.sweep("n2")
    assert cluster.drained()["n2"].startswith("sanity: allreduce wrong result")


def test_the_sweep_clears_a_suspicion_of_burn(cluster):
    folder = cluster.folder / "shared/nodes/n1"
    folder.mkdir(parents=True)
    now = int(time.time()) - 1
    doubt = {"format": 1, "kind": "doubted", "node": "n1", "time": now, "checks": ["burn", "storage"]}
    (folder / f"{now}.doubted.confirm.7.0.json").write_text(json.dumps(doubt))
    assert "awaits an idle retest of burn" in cluster.run("sanity-check", "nodes", status=None).stdout

    cluster.sweep("n1")
    cluster.wait_for_incidents("n1", 2)
    assert "awaits" not in cluster.run("sanity-check", "nodes", status=None).stdout


def test_slurm_runs_the_sweep_and_it_gives_way_to_a_job(cluster):
    # Slurm does not tell this program where slurm.conf is.
    wrapper = cluster.folder / "etc/sweep"
    script = f"#!/bin/sh\nSLURM_CONF={cluster.folder}/etc/slurm.conf exec {cluster.folder}/libexec/sanity-check/sweep\n"
    cluster.start(1, {"slurm.conf": f"HealthCheckProgram={wrapper}\nHealthCheckInterval=2\n", "sweep": script})
    cluster.fault("n1", "hang-gemm", only="sweep")
    cluster.configure('sweep = { checks = ["gemm"]; }; limits = { hang_timeout = "40s"; };')
    wrapper.chmod(0o755)
    cluster.wait_for_program("worker-c")
    job = cluster.submit("--sanity-check=gemm")

    assert job.wait() == "COMPLETED"
    assert "sanity-check: passed in" in job.output
    assert cluster.drained() == {}


def test_a_device_is_held_to_its_own_baseline(cluster):
    cluster.drop_gpu_floors()
    for _ in range(5):
        admin(cluster, "retest", "n1")
    cluster.fault("n1", "slow-gemm")

    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    assert ", baseline " in cluster.drained()["n1"]
