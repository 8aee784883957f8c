"""A faulty node is drained, alone, its job finishes elsewhere, and the node comes back once it is mended."""

import json

import pytest

from job import Run, wait_until
from programs import execute

NODES_WITHOUT = {"n1": "n[2-3]", "n2": "n[1,3]"}


def submit(cluster):
    """On all three nodes, which blame needs, and on two once one is drained."""
    return cluster.submit("--sanity-check=gemm,allreduce", nodes="2-3")


@pytest.mark.parametrize(
    ("drill", "node", "symptom"),
    [
        ("wrong-gemm", "n2", "gemm cpu wrong result"),
        ("wrong-allreduce", "n1", "allreduce wrong result"),
        ("slow-link", "n2", "allreduce slow "),
    ],
    ids=["wrong-gemm", "wrong-allreduce", "slow-link"],
)
def test_the_node_is_drained_and_resumed_and_the_job_finishes_elsewhere(cluster, drill, node, symptom):
    cluster.fault(node, drill)
    job = submit(cluster)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run(NODES_WITHOUT[node], restart=1)]
    drained = cluster.drained()
    assert list(drained) == [node]
    assert drained[node].startswith(f"sanity: {symptom}")

    cluster.fault(node, "none")
    cluster.wait_until_no_job_runs()
    resume = ["sanity-check", "resume", node]
    if drill != "slow-link":
        assert "it gave a wrong result" in cluster.run(*resume, root=True, status=3).stdout
        resume.append("--repaired")
    assert f"{node}: resumed" in cluster.run(*resume, root=True).stdout
    assert cluster.drained() == {}


@pytest.mark.parametrize(
    ("setting", "drill"),
    [
        ("PrologFlags=Alloc,Contain,DeferBatch,RunInJob", "wrong-gemm"),
        ("SlurmdParameters=contain_spank", "wrong-allreduce"),
    ],
    ids=["RunInJob", "contain_spank"],
)
def test_a_node_is_drained_where_our_hooks_run_inside_the_job(cluster, setting, drill):
    if cluster.slurm_release() < (24, 11):
        pytest.skip("this Slurm does not have the setting")
    with cluster.slurm_conf_with(setting):
        on_drain = cluster.write_script("on-drain", 'echo "$SANITY_NODE" >>/site/home/drained')
        cluster.configure(f'notify = {{ on_drain = ["{on_drain}"]; }};')
        cluster.fault("n2", drill)
        job = submit(cluster)

        assert job.wait() == "COMPLETED"
        assert job.runs == [Run("n[1,3]", restart=1)]
        assert list(cluster.drained()) == ["n2"]
        assert cluster.drained()["n2"].startswith("sanity: ")
        assert wait_until("on_drain", lambda: cluster.read("drained")) == "n2\n"


def test_a_frozen_state_dir_neither_hides_a_fault_nor_holds_the_job(cluster):
    disk = cluster.folder / "home/state.img"
    execute("mke2fs", "-q", "-t", "ext4", disk, "16M")
    state_dir = "/var/lib/sanity-check"
    for node in ("n1", "n2"):
        freeze = f"cp {disk} /root/state.img && mount --mkdir -o loop /root/state.img $0 && fsfreeze -f $0"
        cluster.on(node, "sh", "-c", f"modprobe loop && {freeze}", state_dir)
    try:
        cluster.fault("n2", "wrong-gemm")
        job = submit(cluster)

        assert job.wait() == "COMPLETED"
        cluster.wait_until_no_job_runs()
        assert job.runs == [Run("n[1,3]", restart=1)]
        assert "state_dir does not answer" in job.output
        assert list(cluster.drained()) == ["n2"]
    finally:
        for node in ("n1", "n2"):
            cluster.on(node, "sh", "-c", "fsfreeze -u $0 && umount --lazy $0", state_dir)


def test_what_root_starts_from_the_batch_step_survives_the_requeue(cluster):
    told, drained = cluster.home / "told", cluster.home / "drained"
    command = cluster.write_script("tell", "cat >/site/home/new && mv /site/home/new /site/home/told")
    on_drain = cluster.write_script("on-drain", 'echo "$SANITY_NODE $SANITY_JOB" >>/site/home/drained')
    cluster.configure(f'notify = {{ command = ["{command}"]; on_drain = ["{on_drain}"]; }};')
    cluster.fault("n2", "wrong-allreduce")
    job = submit(cluster)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3]", restart=1)]
    cluster.wait_until_no_program_runs()
    message = json.loads(told.read_text()) if told.exists() else {}
    survived = {
        "restart": f"delete_reservation complete for sanity-fence-{job.id}-1"
        in (cluster.folder / "log/slurmctld.log").read_text(),
        "command": [message.get(key) for key in ("job", "stage", "drained")] == [job.id, "confirm", ["n2"]],
        "on_drain": drained.exists() and drained.read_text() == f"n2 {job.id}\n",
        "history": any(cluster.folder.glob("shared/nodes/n2/[0-9]*.json"))
        and "allreduce wrong result" in cluster.run("sanity-check", "history", "n2").stdout,
    }
    assert [name for name, there in survived.items() if not there] == []
    assert list(cluster.drained()) == ["n2"]


def test_a_spare_replaces_a_bad_node(cluster):
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm,allreduce", "--sanity-check-spares=1", nodes=3, body="srun hostname")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3]", restart=0)]
    assert sorted(job.output.split()[-2:]) == ["n1", "n3"]
