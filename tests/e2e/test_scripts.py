"""The site's own scripts on a cluster: required ones, long ones, and NHC itself."""

import os
import shutil
import subprocess

import pytest

import manual
from job import Run, wait_until


def entry(cluster, name, code, keys):
    """Each run adds its node and stage to the file NAME.runs."""
    script = cluster.home / name
    script.write_text(f'#!/bin/sh\ncd {cluster.home}\necho "$SANITY_NODE $SANITY_STAGE" >>{name}.runs\n{code}\n')
    script.chmod(0o755)
    return f'{{ command = "{script}"; {keys} }}'


def configure(cluster, *entries, more=""):
    cluster.configure(f"host = {{ scripts = ( {', '.join(entries)} ); }}; {more}")


def start_sweep(cluster, node):
    variables = [f"SLURM_CONF={cluster.folder}/etc/slurm.conf", f"SLURMD_NODENAME={node}"]
    return subprocess.Popen(
        [*cluster.enter(node), "env", "-i", *variables, cluster.folder / "libexec/sanity-check/sweep"]
    )


def test_no_job_starts_without_a_required_scripts_answer(cluster):
    code = "case $SANITY_NODE in n1) exec no-such-program;; n2) echo /tmp is full; exit 1;; esac"
    configure(
        cluster,
        entry(cluster, "nhc", code, 'required = true; timeout = "60s";'),
        entry(cluster, "optional", "", ""),
    )
    job = cluster.submit("--sanity-check=none", "--sanity-check-on-fail=warn")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n3", restart=2)]
    assert cluster.drained() == {"n2": f"sanity: host nhc exited 1: /tmp is full (job {job.id})"}
    assert "n1: host not ready: nhc could not be started" in job.admin_comment
    assert not cluster.read("optional.runs")


@pytest.mark.slow
def test_a_long_script_gives_way_to_a_job_and_runs_again_at_resume(cluster):
    code = "trap 'touch stopped; exit 203' TERM; [ -e status ] && exit $(cat status); sleep 600 & wait"
    configure(cluster, entry(cluster, "diag", code, 'stages = ["sweep"]; timeout = "30m"; interval = "1d";'))
    with start_sweep(cluster, "n1"):
        wait_until("the script", lambda: cluster.read("diag.runs"))
        assert cluster.submit("--nodelist=n1", body="test -e stopped").wait() == "COMPLETED"
    cluster.wait_until_unused("n1")
    assert cluster.drained() == {}

    (cluster.home / "status").write_text("226")
    cluster.sweep("n1")
    assert cluster.drained() == {"n1": "sanity: host diag exited 226 (idle sweep)"}
    assert "diag exited 226" in cluster.run("sanity-check", "resume", "n1", root=True, status=1).stdout
    (cluster.home / "status").write_text("0")
    assert "n1: resumed" in cluster.run("sanity-check", "resume", "n1", root=True).stdout
    cluster.sweep("n1")
    assert cluster.read("diag.runs").splitlines() == ["n1 sweep"] * 2 + ["n1 retest"] * 2


@pytest.mark.slow
def test_a_sweeps_script_may_outlast_the_health_check_program(cluster):
    configure(cluster, entry(cluster, "diag", "sleep 65; exit 1", 'stages = ["sweep"]; timeout = "30m";'))
    cluster.sweep("n1")
    assert cluster.drained() == {}
    cluster.sweep("n1")

    assert wait_until("the drain", cluster.drained) == {"n1": "sanity: host diag exited 1 (idle sweep)"}
    assert cluster.read("diag.runs") == "n1 sweep\n"


@pytest.mark.slow
def test_nhc_works_with_the_documented_lines(cluster):
    source = os.environ.get("SANITY_NHC")
    if not source:
        pytest.skip("SANITY_NHC names no checkout of NHC")
    nhc = shutil.copytree(source, cluster.home / "nhc")
    (nhc / "nhc.conf").write_text(f"* || sleep 7\nn1 || check_file_test -f {cluster.home}/mended\n")
    lines = manual.block("docs/nhc.md", "Keep running NHC").text
    here = f'"{nhc}/nhc", "-D", "{nhc}", "-l", "{nhc}/log"'
    cluster.configure(lines.replace('"/usr/sbin/nhc"', here).replace('"MARK', f'"HELPERDIR={nhc}/helpers", "MARK'))
    job = cluster.submit("--sanity-check=none")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n2", restart=1)]
    assert cluster.drained()["n1"].startswith("sanity: host nhc exited 1: ERROR:  nhc:  Health check failed:")
    cluster.wait_until_unused("n1")
    assert "nhc exited 1" in cluster.run("sanity-check", "resume", "n1", root=True, status=1).stdout
    (cluster.home / "mended").touch()
    assert "n1: resumed" in cluster.run("sanity-check", "resume", "n1", root=True).stdout
