"""The passive checks before and after a job, with kernel logs that the tests write."""

import pytest

from job import Run, wait_until

FELL_OFF = "NVRM: Xid (PCI:0000:91:00): 79, pid=0, GPU has fallen off the bus."
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.1; done"


def test_a_lost_gpu_drains_its_node_under_the_default_policy(cluster):
    cluster.fault("n1", "gpu-lost")
    job = cluster.submit()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n2", restart=1)]
    assert list(cluster.drained()) == ["n1"]
    assert "sanity-check: try 1 was requeued: n1: " in job.output


def test_a_fatal_event_holds_until_an_administrator_resumes_the_node(cluster):
    cluster.watch_kernel_logs('mode = "observe";')
    cluster.log_to_kernel("n1", FELL_OFF)
    observed = cluster.submit("--nodelist=n1")
    assert observed.wait() == "COMPLETED"
    assert "would have drained n1" in observed.output

    cluster.watch_kernel_logs()
    assert cluster.submit("--nodelist=n1").wait() == "CANCELLED"
    wait_until("the node to empty", lambda: not cluster.run("squeue", "--noheader").stdout)
    assert "Xid 79" in cluster.drained()["n1"]

    cluster.resume("n1")
    for _ in range(2):
        assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"
    assert cluster.drained() == {}


@pytest.mark.parametrize("trouble", ["truncated", "takes no writes"])
def test_a_resumed_node_is_not_drained_again_for_its_old_event_when_state_dir_fails(cluster, trouble):
    cluster.watch_kernel_logs()
    watch = cluster.folder / "nodes/n1/state/watch"
    if trouble == "takes no writes":
        watch.write_text("no folder")
    cluster.log_to_kernel("n1", FELL_OFF)
    assert cluster.submit("--nodelist=n1").wait() == "CANCELLED"
    wait_until("the node to empty", lambda: not cluster.run("squeue", "--noheader").stdout)
    cluster.resume("n1")

    for _ in range(2):
        if trouble == "truncated":
            for path in watch.iterdir():
                path.write_text("")
        assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"
    assert cluster.drained() == {}


def test_the_epilog_drains_for_what_broke_during_the_job(cluster):
    cluster.watch_kernel_logs()
    job = cluster.submit(nodes=2, body=f"{WAIT_FOR_GO}; exit 1")
    job.wait_for_start()
    cluster.log_to_kernel("n2", cluster.fatal_message)
    (cluster.home / "go").touch()

    assert job.wait() == "FAILED"
    assert list(cluster.drained()) == ["n2"]
    report = job.wait_for_report(lambda seen: seen["tries"] and seen["tries"][0]["afterwards"])
    assert report["tries"][0]["cause"] == "hardware"
    assert "it met a hardware fault" in cluster.run("sanity-check", "report", job.id, status=1).stdout


@pytest.mark.parametrize(("ending", "runs"), [("exit 1", 2), ("exit 0", 1), ("scancel $SLURM_JOB_ID; sleep 60", 1)])
def test_a_site_can_have_a_job_that_died_of_a_fault_requeued(cluster, ending, runs):
    cluster.watch_kernel_logs("requeue_after_fault = true;")
    job = cluster.submit(body=f'[ "$SLURM_RESTART_COUNT" ] && exit 0; {WAIT_FOR_GO}; {ending}')
    job.wait_for_start()
    cluster.log_to_kernel("n1", cluster.fatal_message)
    (cluster.home / "go").touch()

    wait_until("the drain", cluster.drained)
    job.wait()
    assert len(job.runs) == runs


def test_just_after_boot_a_late_port_is_waited_for(cluster):
    root = cluster.sysroot("n1")
    (root / "proc/uptime").write_text("30.5 12.0\n")
    cluster.configure(f"""sysroot = "{cluster.folder}/state/root"; policy = {{ default_checks = ["fabric"]; }};
                          node_groups = ( {{ nodes = "n1"; expect = {{ ports = ["mlx5_0:1"]; }}; }} );""")
    worker = cluster.keep_program("worker-node")
    cluster.replace_program("worker-node", f"echo >>{cluster.home}/looks; exec {worker}")
    job = cluster.submit("--nodelist=n1")
    looks = cluster.home / "looks"
    wait_until("a second look", lambda: looks.exists() and len(looks.read_text()) >= 2)

    port = root / "late/infiniband/mlx5_0/ports/1"
    port.mkdir(parents=True)
    for name, text in {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}.items():
        (port / name).write_text(text + "\n")
    (root / "sys").mkdir(exist_ok=True)
    (root / "late").rename(root / "sys/class")

    assert job.wait() == "COMPLETED"
    assert cluster.drained() == {}
