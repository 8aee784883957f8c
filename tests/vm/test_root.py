"""What root starts with `srun --no-allocate`, to which Slurm gives no GPU and one CPU."""

import json

from job import Run

EVERYTHING = "2 CPUs, /dev/gpu0, /dev/gpu1"
RECORD_RIGHTS = """
rights="$(env -u OMP_NUM_THREADS nproc) CPUs"
for gpu in /dev/gpu*; do if true 2>/dev/null <$gpu; then rights="$rights, $gpu"; fi; done
echo "$rights" >>/site/home/rights.$(id -un).$(hostname)
"""


def rights(cluster, user):
    """What that user's workers had, by node."""
    return {file.suffix[1:]: set(file.read_text().splitlines()) for file in cluster.home.glob(f"rights.{user}.*")}


def test_a_confirmation_has_every_gpu_and_cpu_and_the_gate_only_the_jobs(cluster):
    cluster.run_before("collective-cpu", RECORD_RIGHTS)
    cluster.fault("n2", "wrong-allreduce", only="gate")
    job = cluster.submit("--sanity-check=allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert rights(cluster, "root") == {node: {EVERYTHING} for node in cluster.nodes}
    assert rights(cluster, "ada") == {node: {"1 CPUs"} for node in cluster.nodes}


def test_a_retest_has_every_gpu_and_cpu(cluster):
    cluster.run_before("worker-cpu", RECORD_RIGHTS)
    cluster.run("sanity-check", "retest", "n1", root=True)

    assert rights(cluster, "root") == {"n1": {EVERYTHING}}


def test_doctor_is_content(cluster):
    report = json.loads(cluster.run("sanity-check", "doctor", "--nodes", "--json", root=True, status=None).stdout)

    assert (report["mistakes"], report["warnings"]) == (0, 0), report["remarks"]
    assert report["nodes_compared"] == 3
