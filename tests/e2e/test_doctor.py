"""doctor on a live installation. tests/doctor has a case for every mistake."""

import json
from contextlib import contextmanager


def doctor(cluster, *options, status, root=False):
    return cluster.run("sanity-check", "doctor", *options, status=status, root=root)


def mistakes(cluster, *options):
    remarks = json.loads(doctor(cluster, "--json", *options, status=1, root=True).stdout)["remarks"]
    return {remark["topic"]: remark for remark in remarks if remark["gravity"] == "mistake"}


@contextmanager
def edited(path, old, new):
    text = path.read_text()
    path.write_text(text.replace(old, new))
    try:
        yield
    finally:
        path.write_text(text)


def test_a_right_installation_passes_on_every_node(cluster):
    text = doctor(cluster, status=0).stdout
    assert "0 mistakes, 0 warnings" in text
    assert f"HealthCheckProgram={cluster.folder}/libexec/sanity-check/sweep" in text
    assert "4 nodes: 0 mistakes, 0 warnings" in doctor(cluster, "--nodes", status=0, root=True).stdout
    assert "needs root" in doctor(cluster, "--nodes", status=2).stderr
    assert "no node 'n9'" in doctor(cluster, "--nodes", "n9", status=2, root=True).stderr


def test_mistakes_are_named_with_the_lines_that_mend_them(cluster):
    etc = cluster.folder / "etc"
    cluster.configure('limits = { prolog_budget = "10m"; }; slurm = { mpi = "pmix_v99"; };')
    with edited(etc / "slurm.conf", ",DeferBatch", ""), edited(etc / "plugstack.conf", "required", "optional"):
        found = mistakes(cluster)
    assert set(found) == {"PrologFlags", "PrologEpilogTimeout", "BatchStartTimeout", "plugstack", "PMIx"}
    assert found["PrologFlags"]["lines"] == ["PrologFlags=Alloc,DeferBatch"]
    assert found["BatchStartTimeout"]["lines"] == ["BatchStartTimeout=840"]
    assert found["plugstack"]["lines"] == [f"required {cluster.folder}/lib/slurm/sanity-check.so"]

    cluster.configure("polcy = {};")
    assert "60-test.conf:1" in mistakes(cluster)["configuration"]["text"]


def test_the_odd_node_is_named(cluster):
    cluster.watch_kernel_logs()
    for node in cluster.nodes:
        version = cluster.sysroot(node) / "sys/module/nvidia/version"
        version.parent.mkdir(parents=True)
        version.write_text("570.1\n" if node == "n3" else "580.65\n")
    text = doctor(cluster, "--nodes", "n[1-3]", status=0, root=True).stdout
    assert "driver: n3: 570.1, against 580.65 on n1 and 1 more" in text


def test_a_node_that_does_not_answer_is_named(cluster):
    kept = cluster.keep_program("describe")
    cluster.replace_program("describe", f'[ "$SLURMD_NODENAME" != n2 ] && exec {kept}')
    assert mistakes(cluster, "--nodes")["nodes"]["text"].startswith("n2: no answer")
