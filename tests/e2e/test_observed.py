"""What real stages leave in `nodes` and `history`: would-be drains, and a ticket for the vendor."""

import json

import pytest

from job import wait_until


def report(cluster, *words):
    return json.loads(cluster.run("sanity-check", *words, "--json").stdout)


def observed(cluster):
    flags = report(cluster, "nodes")["suspects"]
    return {flag["node"]: flag for flag in flags if flag["kind"] == "observed"}


def test_roots_conviction_makes_a_suspect_until_it_passes(cluster):
    cluster.configure('policy = { mode = "observe"; };')
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit("--sanity-check=allreduce", nodes=4)
    assert job.wait() == "COMPLETED"
    assert "would have drained n2" in job.output

    ((node, flag),) = wait_until("the suspect", lambda: observed(cluster)).items()
    assert (node, flag["evidence"]["stage"], flag["evidence"]["job"], flag["drill"]) == ("n2", "confirm", job.id, True)
    assert cluster.drained() == {}

    cluster.fault("n2", "none")
    for node in cluster.nodes:
        cluster.wait_until_unused(node)
    cluster.run("sanity-check", "retest", "--checks", "allreduce", "n2", root=True)
    wait_until("the clearance", lambda: not observed(cluster))


@pytest.mark.slow
def test_the_slow_node_is_the_slowest_and_the_sweep_clears_it(cluster):
    cluster.configure('policy = { mode = "observe"; };')
    cluster.fault("n2", "slow-gemm")
    assert cluster.submit("--sanity-check=gemm", nodes=4).wait() == "COMPLETED"

    assert list(wait_until("the suspect", lambda: observed(cluster))) == ["n2"]
    slowest = report(cluster, "nodes")["slowest"][0]
    assert (slowest["node"], slowest["failed"], slowest["drill"]) == ("n2", True, True)

    cluster.fault("n2", "none")
    cluster.wait_until_unused("n2")
    cluster.sweep("n2")
    wait_until("the clearance", lambda: not observed(cluster))


def test_the_ticket_has_the_server_and_the_kernels_line_without_the_process(cluster):
    dmi = {"sys_vendor": "Dell Inc.", "product_name": "PowerEdge XE9680", "product_serial": "7XK2Q34"}
    cluster.add_to_sysroot("n1", {f"sys/class/dmi/id/{name}": f"{value}\n" for name, value in dmi.items()})
    (cluster.sysroot("n1") / "sys/class/dmi/id/product_serial").chmod(0o400)
    cluster.watch_kernel_logs()
    user = cluster.run("id", "-un").stdout.strip()
    line = "NVRM: Xid (PCI:0000:1b:00): 79, pid=4711, name={}, GPU has fallen off the bus."
    cluster.log_to_kernel("n1", line.format(user[:15]))
    assert cluster.submit("--nodelist=n1").wait() == "CANCELLED"
    wait_until("the server's file", lambda: report(cluster, "history", "n1", "--rma")["server"]["serial"])
    assert user in cluster.run("sanity-check", "history", "n1").stdout

    for more in ([], ["--json"]):
        ticket = cluster.run("sanity-check", "history", "n1", "--rma", *more).stdout
        for fact in (*dmi.values(), line.format("<removed>"), "sanity-check run --checks kernel-log"):
            assert fact in ticket
        assert user not in ticket
    assert report(cluster, "nodes")["drained"][0]["next_action"] == "reboot"
