"""A watched job of the stand-in for training: an MPI rank on each node, which drives our library as NCCL would."""

import json

import pytest

from job import wait_until


def stand_in(cluster, *options, prefix=""):
    """The line of a script that runs it over the data network. `prefix` is a wrapper, or else options of srun."""
    launcher = "srun --mpi=pmix"
    if "pmix" not in cluster.run("sh", "-c", "srun --mpi=list 2>&1").stdout:
        if prefix.startswith("-"):
            pytest.skip("this Slurm cannot start MPI ranks")
        launcher = "mpirun --bind-to none -np ${SLURM_NTASKS:-$SLURM_NNODES}"
    program = cluster.folder / "libexec/sanity-check/stand-in-training"
    mpi = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=data0"
    return f"{mpi} {launcher} {prefix} {program} {' '.join(options)}"


def wait_for_status(cluster, job, what, accept):
    def status():
        return json.loads(cluster.run("sanity-check", "watch", job, "--json", status=None).stdout or "{}")

    return wait_until(what, status, lambda seen: seen and accept(seen))


class Training:
    def __init__(self, cluster, mode, *options, nodes=3, prefix="", after=""):
        self.cluster = cluster
        (cluster.home / "faults").mkdir(exist_ok=True)
        body = stand_in(cluster, "--faults faults --checkpoint checkpoint", prefix=prefix) + f"\n{after}"
        watch = [f"--sanity-check-watch={mode}"] if mode else []
        self.job = cluster.submit(*watch, *options, nodes=nodes, body=body)
        self.job.wait_for_output("step 10\n")

    def watch(self, *options, root=False):
        return self.cluster.run("sanity-check", "watch", self.job.id, *options, root=root, status=None)

    def wait_for(self, what, accept):
        return wait_for_status(self.cluster, self.job.id, what, accept)

    def wait_for_pace(self, ranks=3):
        return self.wait_for("a pace", lambda s: s["ranks"] == ranks and s["step_seconds"] > 0 and s["hang"] == "none")

    def wait_for_hang(self, kind):
        """Returns the status, and its culprits as pairs of rank and node."""
        status = self.wait_for(kind, lambda status: status["hang"] == kind)
        return status, [(culprit["rank"], culprit["node"]) for culprit in status["culprits"]]

    def plant(self, rank, fault):
        draft = self.cluster.home / "faults/draft"
        draft.write_text(fault)
        draft.rename(draft.with_name(str(rank)))

    def mend(self, rank):
        (self.cluster.home / "faults" / str(rank)).unlink()
