"""`doctor --prove` runs a real job, and names the part that did not run."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from job import wait_until
from patient import Patient, complaints, patient_of

PARTS = ("plugin", "prolog", "gate", "epilog")


@pytest.fixture
def site(cluster):
    with patient_of(cluster) as patient:
        yield patient


def prove(site, *options, status, root=False):
    report = site.examine("--prove", *options, root=root, status=status)
    assert report["proved"] == (status == 0)
    wait_until("doctor's jobs to be gone", lambda: not doctors_jobs(site.cluster))
    assert list(site.cluster.home.glob("sanity-check-doctor-*")) == []
    return report


def shown(report):
    return " ".join(report["proof"][part] for part in PARTS)


def said(report):
    return {remark["topic"]: remark["text"] for remark in complaints(report)}


def doctors_jobs(cluster):
    return [row for row in cluster.run("squeue", "--noheader", "--format=%j %T").stdout.splitlines() if "doctor" in row]


def on_nodes_alone(site, name, text):
    """Each node has a state folder of its own, which is empty on the login host."""
    for node in site.cluster.nodes:
        site.write(site.cluster.folder / "nodes" / node / "state" / name, text)
    return site.cluster.folder / "state" / name


def test_a_job_proves_each_part_and_plain_doctor_runs_none(cluster, site):
    assert (
        "Not proved, since no job was run. sanity-check doctor --prove" in cluster.run("sanity-check", "doctor").stdout
    )
    assert cluster.job_ids() == []

    report = prove(site, status=0)
    assert shown(report) == "ran ran ran ran"
    assert complaints(report) == []
    assert cluster.job_ids() == [str(report["proof"]["job"])]


def test_a_prolog_on_the_nodes_alone_is_kept_and_mended_there(cluster, site):
    site.set(Prolog=on_nodes_alone(site, "sanity.sh", f"#!/bin/sh\nexit 0\n{site.ours('prolog')} || exit\n"))
    site.reconfigure()
    [question] = complaints(site.examine(status=0))
    assert "cannot be told here" in question["text"]
    assert question["steps"] == []

    [remark] = complaints(site.examine("--nodes", status=1))
    assert remark["text"].startswith("Every node that answered: Ours does not run: line 2 of ")
    site.follow(remark, root=Path(f"/proc/{(cluster.folder / 'run/n2.pid').read_text().strip()}/root"))

    assert complaints(prove(site, "--on=n2", status=0)) == []
    report = prove(site, "--on=n1", "--user=nobody", status=1, root=True)
    assert shown(report) == "ran missing ran unknown"
    assert "It left no record of job" in said(report)["proof of the prolog"]
    assert cluster.drained() == {}


def fill(cluster):
    cluster.submit("--exclusive", "--time=60", nodes=4, body="sleep 300").wait_for_start()


def signal_doctor(cluster, number):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "exe") == f"{cluster.folder}/bin/sanity-check":
                os.kill(int(process.name), number)


def test_on_a_full_cluster_the_wait_is_bounded_and_can_be_interrupted(cluster, site):
    fill(cluster)
    report = prove(site, "--wait=1s", status=3)
    assert shown(report) == "unknown unknown unknown unknown"
    assert "got no node in" in said(report)["proof"]

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(prove, site, "--wait=1h", status=3)
        wait_until("doctor's job", lambda: doctors_jobs(cluster))
        signal_doctor(cluster, signal.SIGINT)
        assert "interrupted" in said(waiting.result())["proof"]


@pytest.mark.slow
def test_what_cannot_be_asked_for_is_refused(cluster):
    def refusal(*options):
        return cluster.run("sanity-check", "doctor", *options, status=2).stderr

    assert "no partition 'trian'; it has train" in refusal("--prove", "--partition=trian")
    assert "no node 'n9'" in refusal("--prove", "--on=n9")
    assert "--user needs root" in refusal("--prove", "--user=root")
    assert "no user 'no such'" in refusal("--prove", "--user=no such")
    assert "is not a time" in refusal("--prove", "--wait=soon")
    assert "--prove" in refusal("--partition=train")
    assert cluster.job_ids() == []


@pytest.mark.slow
@pytest.mark.parametrize("root", [False, True])
def test_it_needs_no_shared_dir_and_no_shared_home(cluster, site, root):
    cluster.configure('shared_dir = "";')
    for node in cluster.nodes:
        (cluster.folder / "nodes" / node / "state/out").mkdir()
        (cluster.folder / "nodes" / node / "state/out").chmod(0o1777)

    assert list(said(prove(site, f"--folder={cluster.folder}/state/out", status=0, root=root))) == ["shared_dir"]
    assert list(cluster.folder.glob("nodes/*/state/out/*")) == []


@pytest.mark.slow
def test_a_shared_dir_that_the_node_does_not_share_is_named(cluster, site):
    cluster.hide_from_nodes(cluster.folder / "shared")

    assert "stayed on the node" in said(prove(site, status=0))["shared_dir"]


@pytest.mark.slow
def test_an_epilog_that_skips_ours_for_this_job_is_a_mistake(cluster, site):
    site.set(Epilog=site.write("epilog.sh", f'#!/bin/sh\n[ -z "$SLURM_JOB_GPUS" ] && exit 0\n{site.ours("epilog")}\n'))
    site.reconfigure()
    report = prove(site, status=1)

    assert shown(report) == "ran ran ran missing"
    assert "line 2 of" in said(report)["Epilog"]


@pytest.mark.slow
def test_a_plugin_that_this_host_lacks(cluster, site):
    (site.etc / "plugstack.conf").write_text("")
    site.reconfigure()

    assert shown(prove(site, status=1)) == "missing ran missing ran"


@pytest.mark.slow
def test_a_plugin_that_the_nodes_lack(cluster, site):
    site.write("stack/ours.conf", f"required {site.plugin}\n", 0o644)
    (site.etc / "plugstack.conf").write_text(f"include {site.site}/stack/*\n")
    cluster.hide_from_nodes(site.site / "stack")
    site.reconfigure()
    report = prove(site, status=1)

    assert shown(report) == "missing ran missing ran"
    assert list(said(report)) == ["proof of the plugin"]


@pytest.mark.slow
def test_a_gate_whose_step_cannot_start(cluster, site):
    kept = cluster.keep_program("stage")
    cluster.replace_program(
        "stage", f'[ "$1 $2" = "agent gate" ] && {{ echo "no luck" >&2; exit 1; }}; exec {kept} "$@"'
    )
    report = prove(site, status=1)

    assert shown(report) == "ran ran missing ran"
    assert "could not be started" in said(report)["proof of the gate"]


@pytest.mark.slow
def test_a_bad_node_proves_nothing_and_is_no_mistake(cluster, site):
    cluster.watch_kernel_logs()
    cluster.log_to_kernel("n3", cluster.fatal_message)

    assert "The prolog stopped job" in said(prove(site, "--on=n3", status=3))["proof"]


@pytest.mark.slow
def test_an_output_that_cannot_be_written_is_named(cluster, site):
    assert "give --folder" in said(prove(site, f"--folder={site.etc}", status=3))["proof"]
    assert cluster.drained() == {}


@pytest.mark.slow
def test_root_submits_as_a_user_where_it_may_not_itself(cluster, site):
    site.set(DisableRootJobs="YES")
    site.reconfigure()

    assert "--user" in said(prove(site, status=3, root=True))["proof"]
    assert prove(site, "--user=nobody", status=0, root=True)["proof"]["user"] == "nobody"


@pytest.mark.slow
def test_it_finds_the_partition_or_reservation_that_has_room(cluster, site):
    def control(*words):
        cluster.run("scontrol", *words, root=True)

    cluster.altered = True
    control("update", "PartitionName=train", "Nodes=n[1-3]")
    control("create", "PartitionName=closed", "Nodes=n4", "RootOnly=YES")
    control("create", "PartitionName=spare", "Nodes=n4")
    cluster.submit("--exclusive", "--time=60", nodes=3, body="sleep 300").wait_for_start()
    assert prove(site, status=0)["proof"]["options"] == "--partition=spare"

    reservation = ["Nodes=n4", "StartTime=now", "Duration=60", "Flags=MAINT"]
    control("create", "reservation", "ReservationName=repairs", "Users=nobody", *reservation)
    assert prove(site, status=0)["proof"]["options"] == "--partition=spare --reservation=repairs"


@pytest.mark.slow
def test_it_finds_the_account_and_the_gpu_that_a_partition_asks_for(cluster):
    def manage(*words):
        cluster.run("sacctmgr", "--immediate", *words, root=True)

    cluster.start(accounting=True, slurm_files={"slurm.conf": "AccountingStorageEnforce=associations,limits,qos"})
    manage("add", "account", "vision")
    manage("add", "user", "nobody", "Account=vision")
    manage("add", "qos", "gpus", "MinTRESPerJob=gres/gpu=1", "Flags=DenyOnLimit")
    site = Patient(cluster)
    update = ["scontrol", "update", "PartitionName=train", "AllowAccounts=vision", "QoS=gpus"]
    wait_until("the controller to know the QOS", lambda: cluster.run(*update, root=True, status=None).returncode == 0)

    assert prove(site, status=0)["proof"]["options"] == "--partition=train --account=vision --gres=gpu:1"
    assert "Slurm took no job from nobody" in said(prove(site, "--account=physics", status=3))["proof"]
