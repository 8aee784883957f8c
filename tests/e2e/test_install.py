"""`cmake --install` gives a tree that works wherever it is put."""

import json
import os

import pytest

from programs import BUILD, execute

pytestmark = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason=f"{BUILD} is not a CMake build tree")


@pytest.fixture
def prefix(tmp_path):
    execute("cmake", "--install", BUILD, "--prefix", tmp_path / "staged")
    return (tmp_path / "staged").rename(tmp_path / "moved")


def gemm_verdict(prefix, status):
    config = prefix / "site.conf"
    config.write_text(f'state_dir = "{prefix}/state";')
    command = [prefix / "bin/sanity-check", "run", "--checks=gemm", "--device=cpu", "--json", "--config", config]
    return json.loads(execute(*command, status=status).stdout)["verdict"]


def test_the_tree_is_complete_and_runs_a_check(prefix):
    programs = {path.name for path in (prefix / "libexec/sanity-check").iterdir() if os.access(path, os.X_OK)}

    assert {"prolog", "stage", "worker-cpu", "collective-cpu"} <= programs
    assert programs == {path.name for path in (BUILD / "libexec/sanity-check").iterdir()}
    assert (prefix / "lib/slurm/sanity-check.so").is_file()
    assert (prefix / "share/sanity-check/sanity-check.conf").is_file()
    assert (prefix / "share/sanity-check/systemd/sanity-check-monitor.service").is_file()
    assert (prefix / "share/sanity-check/monitoring/alerts.yml").is_file()
    assert gemm_verdict(prefix, status=0) == "pass"


def test_the_command_uses_the_worker_beside_it_and_is_inconclusive_without(prefix):
    (prefix / "libexec/sanity-check/worker-cpu").unlink()

    assert gemm_verdict(prefix, status=3) == "inconclusive"


@pytest.mark.parametrize(
    "name",
    ["bin/sanity-check", "lib/slurm/sanity-check.so", "libexec/sanity-check/prolog", "libexec/sanity-check/monitor"],
)
def test_what_every_host_loads_needs_neither_cuda_nor_mpi(prefix, name):
    libraries = execute("ldd", prefix / name, status=None).stdout

    assert (prefix / name).is_file()
    assert [
        part for part in ("libcuda", "libcublas", "libnccl", "libnvidia", "libmpi", "not found") if part in libraries
    ] == []
