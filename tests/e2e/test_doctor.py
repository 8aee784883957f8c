"""doctor on a live installation. tests/tools/doctor has a case for every mistake."""

import json
import os
from contextlib import contextmanager

import pytest

from patient import complaints, patient_of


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
    cluster.configure('limits = { prolog_budget = "10m"; };')
    with edited(etc / "slurm.conf", ",DeferBatch", ""), edited(etc / "plugstack.conf", "required", "optional"):
        found = mistakes(cluster)
    assert set(found) == {"PrologFlags", "PrologEpilogTimeout", "BatchStartTimeout", "plugstack"}
    assert found["PrologFlags"]["lines"] == ["PrologFlags=Alloc,DeferBatch"]
    assert found["BatchStartTimeout"]["lines"] == ["BatchStartTimeout=840"]
    assert found["plugstack"]["lines"] == [f"required {cluster.folder}/lib/slurm/sanity-check.so"]

    cluster.configure("polcy = {};")
    assert "60-test.conf:1" in mistakes(cluster)["configuration"]["text"]


def test_a_prolog_that_only_root_can_read_is_no_mistake_for_a_user(cluster):
    with patient_of(cluster) as site:
        folder = site.write("prolog.d/10-site", "#!/bin/sh\n").parent
        (folder / "50-checks").symlink_to(site.ours("prolog"))
        folder.chmod(0o700)
        site.set(Prolog=site.write("prolog.sh", f"#!/bin/sh\nrun-parts {folder}\n"))

        assert complaints(site.examine(status=0)) == []
        [remark] = complaints(site.examine(root=False, status=0))
    assert remark["text"].startswith(f"{folder} cannot be read by this user")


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


def remarks_of(cluster, *options, status):
    remarks = json.loads(doctor(cluster, "--json", *options, status=status, root=True).stdout)["remarks"]
    return {remark["topic"]: remark for remark in remarks}


def test_roots_checks_get_every_gpu_and_cpu(cluster):
    gpus = "1 GPU" if cluster.gres else "4 GPUs"
    said = remarks_of(cluster, "--nodes", status=0)["access"]["text"]
    assert said.startswith(f"Every node that answered: Root's checks open {gpus} and run on ")
    assert int(said.split("run on ")[1].split()[0]) >= len(os.sched_getaffinity(0))


def test_a_node_on_which_the_gpus_are_denied_is_named(cluster):
    if "ConstrainDevices=yes" not in (cluster.folder / "etc/cgroup.conf").read_text():
        pytest.skip("this machine cannot confine jobs")
    kept = cluster.keep_program("describe")
    # Only root may leave the step's cgroups, so on n2 it stays where Slurm put it.
    without_root = f"setpriv --reuid=65534 --regid=65534 --clear-groups {kept}"
    cluster.replace_program("describe", f'[ "$SLURMD_NODENAME" = n2 ] && exec {without_root}; exec {kept}')
    found = mistakes(cluster, "--nodes")
    assert found["GPUs"]["text"].startswith("n2: Root's checks cannot open ")
    assert "A device cgroup denies it" in found["GPUs"]["text"]
    assert found["cgroup"]["text"].startswith("n2: Root's checks cannot leave")


def test_what_a_site_may_need_is_named_and_fails_nothing(cluster):
    etc = cluster.folder / "etc"
    cluster.configure('slurm = { mpi = "pmix_v99"; };')
    with (
        edited(etc / "slurm.conf", "=config_overrides", "=config_overrides,contain_spank"),
        edited(etc / "slurm.conf", ",DeferBatch", ",DeferBatch,Contain\nJobContainerType=job_container/tmpfs"),
    ):
        found = remarks_of(cluster, status=0)
    assert found["SlurmdParameters"]["gravity"] == "warning"
    assert found["PMIx"]["text"] == "srun has no --mpi=pmix_v99, so the gate uses its own TCP transport."
