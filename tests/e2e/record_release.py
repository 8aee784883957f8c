"""Records a release's interface and what it stores, for test_released.py.

Copy the newest folder of tests/releases, put the release's commit in `commit` and its new keys in every-key.conf, and
run this on its build:

SANITY_BUILD_DIR=BUILD tests/e2e/as-root python3 tests/e2e/record_release.py tests/releases/VERSION
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import interface
from cluster import Cluster
from job import wait_until


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def leave_traces(cluster):
    """n1 has baselines and a running job, n2 a wrong result, n3 an Xid that was dealt with, and n4 one that was not."""
    cluster.watch_kernel_logs()
    for _ in range(5):
        cluster.run("sanity-check", "retest", "n1", root=True)
    for node in ("n3", "n4"):
        cluster.log_to_kernel(node, interface.XID)
        cluster.submit(f"--nodelist={node}").wait()
        cluster.wait_until_unused(node)
    cluster.run("sanity-check", "resume", "n3", root=True)
    cluster.fault("n2", "wrong-gemm")
    requeued = cluster.submit("--sanity-check=gemm,allreduce", nodes=2)
    requeued.wait()
    options = ["--sanity-check=gemm", "--sanity-check-on-fail=requeue", "--sanity-check-max-restarts=1"]
    options += ["--sanity-check-timeout=5m", "--sanity-check-when=restart", "--sanity-check-set=allreduce.size=2M"]
    running = cluster.submit(*options, "--nodelist=n1", body="printenv SLURM_SPANK_SANITY_CHECK >request; sleep 3000")
    request = wait_until("the request", lambda: cluster.read("request"))
    cluster.run("sanity-check", "brake", "on", root=True)
    wait_until(
        "the stages to end", lambda: not cluster.programs() or all("sleep" in c for c in cluster.programs().values())
    )
    return {
        "drain_reasons": cluster.drained(),
        "admin_comment": requeued.admin_comment,
        "request": request.strip(),
        "running_job": running.id,
        "reports": {job.id: job.wait_for_report(bool)["tries"] for job in cluster.jobs},
        "histories": {
            node: json.loads(cluster.run("sanity-check", "history", node, "--json").stdout)["incidents"]
            for node in cluster.nodes
        },
    }


def copy_stored(cluster, stored):
    """Links stay links: the drain log keeps each entry in the target of one."""
    shutil.rmtree(stored, ignore_errors=True)
    for folder in (cluster.folder / "shared", *cluster.folder.glob("nodes/*/state")):
        left_out = shutil.ignore_patterns("*.lock", "*-journal", "bus", "driver")
        shutil.copytree(folder, stored / folder.relative_to(cluster.folder), symlinks=True, ignore=left_out)
    for file in stored.rglob("history.db"):
        with closing(sqlite3.connect(file)) as database:
            [(version,)] = database.execute("PRAGMA user_version")
            file.with_suffix(".sql").write_text(
                "\n".join([*database.iterdump(), f"PRAGMA user_version = {version};\n"])
            )
        file.unlink()


def main(release):
    cluster = Cluster()
    try:
        write_json(release / "slurm.json", leave_traces(cluster.start(confined=False)))
        copy_stored(cluster, release / "stored")
        facts = {"on_cluster": sorted(interface.on_cluster(cluster.start(confined=False)))}
    finally:
        cluster.stop()
    with tempfile.TemporaryDirectory() as folder:
        facts["without_cluster"] = sorted(interface.without_cluster(Path(folder), release / "stored"))
    write_json(release / "interface.json", facts)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
