"""What a release offered and stored still works. tests/releases has what record_release.py saw of each."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import interface
from job import Run, wait_until
from programs import BUILD, execute

pytestmark = pytest.mark.parametrize("release", interface.RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / name).read_text())


def restore(cluster, release):
    """Leaves the cluster as the release did: its files, and its drains in Slurm."""
    if cluster.gres:
        pytest.skip("the release was recorded on nodes without a GPU")
    shutil.copytree(
        release / "stored", cluster.folder, symlinks=True, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    for path in (cluster.folder / "shared", *cluster.folder.glob("nodes/*/state")):
        execute("chmod", "-R", "u=rwX,go=rX", path)
    for dump in cluster.folder.glob("nodes/*/state/history.sql"):
        with closing(sqlite3.connect(dump.with_suffix(".db"))) as database:
            database.executescript(dump.read_text())
    cluster.watch_kernel_logs(more="sweep = { resume = true; };")
    slurm = recorded(release, "slurm.json")
    for node, reason in slurm["drain_reasons"].items():
        cluster.run("scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}", root=True)
    return slurm


def ask(cluster, *command):
    return json.loads(cluster.run("sanity-check", *command, "--json", root=True, status=None).stdout)


def test_options_keys_statuses_metrics_and_paths_are_kept(release, tmp_path):
    today = interface.without_cluster(tmp_path, release / "stored")

    assert sorted(set(recorded(release, "interface.json")["without_cluster"]) - today) == []


def test_so_are_those_that_need_slurm(cluster, release):
    assert sorted(set(recorded(release, "interface.json")["on_cluster"]) - interface.on_cluster(cluster)) == []


def test_every_key_of_the_configuration_is_still_taken(release):
    assert "gemm" in execute(interface.COMMAND, "list", "--config", release / "every-key.conf").stdout


def test_records_incidents_and_the_brake_open_whole(cluster, release):
    slurm = restore(cluster, release)

    for job, tries in slurm["reports"].items():
        report = ask(cluster, "report", job)
        assert report["notes"] == []
        # Slurm may know a job of that id, and adds its AdminComment.
        kept = [{key: attempt[key] for key in ("findings", "measurements", "afterwards", "notes")} for attempt in tries]
        assert interface.differences(kept, report["tries"][: len(kept)]) == []
    for node, incidents in slurm["histories"].items():
        assert interface.differences(incidents, ask(cluster, "history", node)["incidents"]) == []
    assert ask(cluster, "brake")["state"] == "on"
    assert {(drain["node"], drain["ours"]) for drain in ask(cluster, "nodes")["drained"]} == {
        ("n2", True),
        ("n4", True),
    }


def test_nodes_are_treated_as_the_release_left_them(cluster, release):
    restore(cluster, release)
    ask(cluster, "brake", "off")
    shutil.rmtree(cluster.folder / "shared/nodes")

    # Its drain reason alone tells of the wrong result.
    cluster.sweep("n2")
    cluster.resume("n4")
    for node in ("n3", "n4"):
        assert cluster.submit(f"--nodelist={node}").wait() == "COMPLETED"
    assert list(cluster.drained()) == ["n2"]

    ask(cluster, "retest", "n1")
    cluster.wait_until_no_program_runs()
    assert not list(cluster.folder.glob("nodes/*/state/history.db.corrupt"))
    released, today = (
        json.loads((root / "nodes/n1/state/baselines.json").read_text())["baselines"][0]
        for root in (release / "stored", cluster.folder)
    )
    assert (today["series"], today["runs"][: len(released["runs"])]) == (released["series"], released["runs"])


def test_a_job_that_it_queued_keeps_its_request_and_its_restarts(cluster, release):
    slurm = recorded(release, "slurm.json")
    cluster.fault("n1", "wrong-gemm")
    first_start = '[ "$SLURM_RESTART_COUNT" ] || exec sleep 300'
    job = cluster.submit(prefix=["env", f"SLURM_SPANK_SANITY_CHECK={slurm['request']}"], body=first_start)
    job.wait_for_start()
    cluster.run("scontrol", "update", f"JobId={job.id}", f"AdminComment={slurm['admin_comment']}", root=True)
    job.requeue_by_hand()

    assert job.wait() in {"CANCELLED", "FAILED"}
    assert job.runs == [Run("n1", restart=0)]
    assert job.admin_comment.startswith(f"{slurm['admin_comment']} [sanity#1 stopped n1: gemm ")
    assert "--sanity-check-max-restarts=1" in job.wait_for_output("the job was stopped")


def test_a_job_that_it_started_gets_its_epilog(cluster, release):
    running = restore(cluster, release)["running_job"]
    ask(cluster, "brake", "off")
    job = cluster.submit("--nodelist=n1", body="until [ -e go ]; do sleep 0.1; done; exit 1")
    job.wait_for_start()
    cluster.wait_until_no_program_runs()
    # All that the release's prolog left is its record in state_dir.
    record = recorded(release, f"stored/nodes/n1/state/jobs/{running}/0.prolog.n1.json") | {"job": job.id}
    for folder in ("run", "state"):
        shutil.rmtree(cluster.folder / f"nodes/n1/{folder}/jobs/{job.id}")
    (cluster.folder / f"nodes/n1/state/jobs/{job.id}").mkdir()
    (cluster.folder / f"nodes/n1/state/jobs/{job.id}/0.prolog.n1.json").write_text(json.dumps(record))
    cluster.log_to_kernel("n1", cluster.fatal_message)
    (cluster.home / "go").touch()

    assert job.wait() == "FAILED"
    assert cluster.drained()["n1"].endswith(f"(job {job.id})")


def test_jobs_survive_an_upgrade_from_the_release_itself(cluster, release):
    builds = os.environ.get("SANITY_RELEASE_BUILDS")
    if not builds:
        pytest.skip("scripts/test-upgrade builds the release for this")
    cluster.start(confined=False)
    cluster.install(Path(builds, release.name, "build"))
    cluster.watch_kernel_logs()
    body = "until [ -e go ]; do sleep 0.1; done; srun --sanity-check=allreduce touch step; exit 1"
    running = cluster.submit("--sanity-check=gemm,allreduce", "--exclusive", nodes=2, body=body)
    running.wait_for_start()
    cluster.fault("n3", "wrong-gemm")
    queued = cluster.submit("--sanity-check=gemm", "--exclusive", "--exclude=n[1-2,4]", "--hold")
    requeued = cluster.submit("--sanity-check=gemm", "--exclusive", "--exclude=n[1-2,4]")
    wait_until("the requeue", lambda: requeued.restarts == 1)
    cluster.wait_until_no_program_runs()

    cluster.install(BUILD)
    cluster.fault("n3", "none")
    cluster.wait_until_unused("n3")
    assert "n3: resumed" in cluster.run("sanity-check", "resume", "--repaired", "n3", root=True).stdout
    cluster.run("scontrol", "release", queued.id)
    cluster.run("scontrol", "update", f"JobId={requeued.id}", "StartTime=now+3", root=True)
    assert (queued.wait(), requeued.wait()) == ("COMPLETED", "COMPLETED")
    assert "TFLOP/s" in queued.output
    assert "try 1 was requeued: n3: gemm" in requeued.output

    cluster.log_to_kernel("n2", cluster.fatal_message)
    (cluster.home / "go").touch()
    assert running.wait() == "FAILED"
    assert (cluster.home / "step").exists()
    assert list(cluster.drained()) == ["n2"]
    running.wait_for_report(lambda report: report["tries"][0]["cause"] == "hardware")
