"""The guests are what the other tests take them for."""

import re

import pytest


def in_job(cluster, shell_code, *options):
    return cluster.run("srun", "--sanity-check=none", *options, "sh", "-c", shell_code).stdout.split()


def test_a_job_is_confined_by_cgroup_v2_under_systemd(cluster):
    cgroup, cpus, memory, *gpus = in_job(
        cluster,
        """
        cat /proc/self/cgroup
        nproc
        cat /sys/fs/cgroup$(sed 's/^0:://; s|/step_.*||' /proc/self/cgroup)/memory.max
        for gpu in /dev/gpu*; do if true <$gpu; then echo $gpu; fi; done
        """,
        "--gres=gpu:1",
        "--mem=300M",
    )

    assert re.match(r"0::/system.slice/(n\d_)?slurmstepd.scope/", cgroup)
    assert (int(cpus), int(memory), gpus) == (1, 300 << 20, ["/dev/gpu0"])


def test_a_limit_in_the_database_refuses_a_job(cluster):
    assert "QOSMaxWallDurationPerJobLimit" in cluster.run("sbatch", "--time=61", "--wrap=true", status=1).stderr


def test_a_job_has_its_own_tmp(cluster):
    cluster.on("n1", "touch", "/tmp/of-the-node")

    assert in_job(cluster, "touch /tmp/of-the-job; ls /tmp/of-the-*", "--nodelist=n1") == ["/tmp/of-the-job"]


@pytest.mark.parametrize("node", ["n1", "n2", "n3"])
def test_an_rdma_port_is_active(standing_guests, node):
    assert "ACTIVE" in standing_guests.on(node, "cat", "/sys/class/infiniband/rxe0/ports/1/state").stdout
