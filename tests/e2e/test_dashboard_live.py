"""The exporters, Prometheus and the page, on a live cluster."""

import json
import os
import re
import socket
import stat
import time

import pytest

from charts import chart_of, lines_of
from job import wait_until
from made_up_node import MadeUpNode
from programs import CHECKOUT
from servers import needs_prometheus, serving

pytest_plugins = ["browser"]
pytestmark = needs_prometheus


def grafana_queries():
    dashboard = json.loads((CHECKOUT / "etc/monitoring/grafana.json").read_text())
    sources = [target for panel in dashboard["panels"] for target in panel["targets"]]
    return [source["expr"] for source in sources + dashboard["annotations"]["list"]]


def ask_prometheus(cluster, query, job=""):
    variables = {"$cluster": ".*", "$node": ".+", "$job": job, "$__rate_interval": "1m", "$__range": "1h"}
    for name, value in variables.items():
        query = query.replace(name, value)
    answer = cluster.run("promtool", "query", "instant", "--format=json", "http://127.0.0.1:9090", query)
    return json.loads(answer.stdout)


def stand_in_for_the_watch(cluster, node, job):
    """Gives the job a stall and a straggler, for the next 30 s."""
    place = {"rank": 1, "node": node}
    pace = {"time": int(time.time()), "ranks": 2, "step_seconds": 0.5, "waiting_share": 0.25}
    pace |= {"stalled": True, "hang": "stopped", "culprits": [place], "stragglers": [{"place": place, "cost": 0.2}]}
    folder = cluster.folder / f"nodes/{node}/run/jobs/{job.id}"
    (folder / "draft").write_text(json.dumps(pace))
    (folder / "draft").rename(folder / "pace.json")


def test_the_fleet_exporter_follows_the_brakes_limits(cluster):
    script = """
        set_limit() { echo "policy = { brake = { max_nodes = $1; max_percent = 100; }; };" >draft; mv draft own.conf; }
        await_headroom() {
          timeout 60 sh -c "until grep -s '^sanity_brake_headroom_nodes.* $1$' fleet.prom; do sleep 0.2; done"
        }
        set_limit 1
        sanity-check monitor --collect=fleet --interval=1s --config=own.conf --textfile=fleet.prom &
        trap "kill $!" EXIT
        await_headroom 1 && set_limit 2 && await_headroom 2
    """
    assert re.findall(r"} (\d)", cluster.run("sh", "-c", script).stdout) == ["1", "2"]


def test_the_page_and_grafanas_queries_follow_a_live_cluster(cluster, browser, tmp_path):
    if cluster.gres:
        pytest.skip("the cluster's real GPU leaves no room for made-up ones")
    node = MadeUpNode(tmp_path)
    node.script("utilisation 97  field138 1")
    node.log("NVRM: Xid (PCI:0000:31:00): 63, pid=1, Row Remapper: New row marked for remapping")
    for minor in range(8):
        # The last virtual consoles, which a job can be denied without harm.
        os.mknod(tmp_path / f"dev/nvidia{minor}", stat.S_IFCHR, os.makedev(4, 56 + minor))
    gres = f"Name=gpu File={tmp_path}/dev/nvidia[0-7]"
    cluster.start(4, {"slurm.conf": "GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:8", "gres.conf": gres})
    cluster.gres = []
    cluster.configure(f'sysroot = "{tmp_path}"; policy = {{ default_checks = []; }};')
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    environment = node.environment | {"SANITY_CLUSTER_DIR": str(cluster.folder)}

    with serving(CHECKOUT / "scripts/monitoring", port, ready=r"is at (\S+)", env=environment) as page:
        wait_until("Prometheus", lambda: cluster.run("sanity-check", "diagnose", "n1", status=None).returncode == 0)
        training = cluster.submit("--nodelist=n3", "--gres=gpu:2", body="sleep 300")
        cluster.fault("n1", "wrong-gemm")
        failed = cluster.submit("--nodelist=n1", "--sanity-check=gemm")
        cluster.submit("--nodelist=n2", "--sanity-check=gemm").wait()
        wait_until(
            "the job to run", lambda: ask_prometheus(cluster, f'sanity_node_job_info{{slurm_job="{training.id}"}}')
        )

        def ask_while_watched(query, job=""):
            stand_in_for_the_watch(cluster, "n3", training)
            return ask_prometheus(cluster, query, job)

        for query in grafana_queries():
            wait_until(query, lambda query=query: ask_while_watched(query))
        steps = next(query for query in grafana_queries() if "sanity_job_step_seconds" in query)
        wait_until("the job's step", lambda: ask_while_watched(steps, str(training.id)))
        assert ask_while_watched(steps, str(failed.id)) == []
        wait_until("the job", lambda: ask_prometheus(cluster, grafana_queries()[8], job=str(training.id)))

        browser.open(f"{page}?last=5m")
        assert cluster.drained()["n1"] in browser.text("#attention")
        assert "xid63" in browser.text("#attention")
        assert re.search(rf"fault\s+{failed.id}\s+prolog\s+n1", browser.text("#runs"))
        assert re.search(r"CPU busy\s+\d+%", browser.text("#tiles"))

        browser.click("#jobs a")
        # Slurm gave it the first two device files, whose minor numbers run against the bus.
        assert lines_of(browser, "utilisation") == ["n3 gpu6", "n3 gpu7"]
        assert browser.evaluate(f"{chart_of('utilisation')}.data.datasets[0].data.findLast(p => p.y).y") == 97
        said = cluster.run("sanity-check", "diagnose", training.id, status=1).stdout
        assert "in 2 GPUs" in said
        assert f"Stalled job: rank 1 on n3 (job {training.id})" in said

        cluster.run("scancel", training.id)
        wait_until("the job to go", lambda: not ask_prometheus(cluster, "sanity_gpu_job_info"))
