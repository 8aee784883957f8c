"""The Debian packages, and the steps of docs/install.md on a Slurm that has never seen sanity-check.

With SANITY_PREFIX, the steps are taken with what is installed there, and no package is made.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from installing import enforce, hook_into_slurm
from job import Run
from programs import BUILD, CHECKOUT, execute


@pytest.fixture(scope="module")
def packages():
    """Each package's file, by name, in a folder that the jobs' owner can read."""
    if "SANITY_PREFIX" in os.environ or not shutil.which("dpkg-deb") or not (BUILD / "CPackConfig.cmake").exists():
        pytest.skip("packages are made from a build tree, on Debian or Ubuntu")
    with tempfile.TemporaryDirectory(prefix="sanity-check-packages-", dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
        yield {file.name.split("_")[0]: file for file in Path(folder).glob("*.deb")}


@pytest.fixture
def cluster(standing_cluster):
    return standing_cluster.start(bare=True)


def unpack(package, folder):
    execute("dpkg-deb", "--raw-extract", package, folder)
    return folder


@pytest.fixture
def prefix(request):
    if "SANITY_PREFIX" in os.environ:
        return Path(os.environ["SANITY_PREFIX"])
    for package in request.getfixturevalue("packages").values():
        execute("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


def test_a_login_node_needs_one_package_and_neither_cuda_nor_mpi(packages, tmp_path):
    depends = {name: execute("dpkg-deb", "--field", file, "Depends").stdout for name, file in packages.items()}
    root = unpack(packages["sanity-check"], tmp_path)

    assert not re.search("sanity|openmpi|blas|prometheus", depends["sanity-check"])
    assert not re.search("cuda|cublas|nccl|cudnn|nvidia", "".join(depends.values()))
    assert re.search(r"sanity-check \(= .*openmpi|openmpi.*sanity-check \(= ", depends["sanity-check-node"])
    assert (root / "usr/lib/slurm/sanity-check.so").is_file()
    assert "gemm" in execute(root / "usr/bin/sanity-check", "list", "--config=/dev/null").stdout


def test_a_compute_node_has_all_that_watches_a_job(packages):
    def files(name):
        listing = execute("dpkg-deb", "--contents", packages[name]).stdout
        return {Path(line.split()[-1]).name for line in listing.splitlines()}

    daemons = {path.name for path in BUILD.glob("libexec/sanity-check/daemon-*")}

    assert {"daemon-stack", "libnccl-profiler-sanity.so", "50-sanity-check.fstab", *daemons} <= files(
        "sanity-check-node"
    )
    assert "libdw" in execute("dpkg-deb", "--field", packages["sanity-check-node"], "Depends").stdout
    assert [name for name in packages if "stand-in-training" in files(name)] == []


def test_installing_starts_nothing_and_writes_only_under_usr(packages, tmp_path):
    for name, file in packages.items():
        root = unpack(file, tmp_path / name)

        assert {path.name for path in root.iterdir()} == {"DEBIAN", "usr"}
        assert [path for path in root.rglob("*") if path.stat().st_mode & 0o026 != 0o004] == []
        for script in root.glob("DEBIAN/*inst"):
            if name == "sanity-check-node":
                # The last is for a removal.
                assert re.findall(r"systemctl (\S+)", script.read_text()) == ["daemon-reload", "try-restart", "disable"]
            else:
                assert re.findall(r"^(?!#|set -e|if |fi$)\t*(\S.*)", script.read_text(), re.M) == ["ldconfig"]
        assert "Chart.js" in (root / "usr/share/doc" / name / "copyright").read_text()


def test_the_package_is_not_removed_while_slurm_names_it(packages, tmp_path):
    script = unpack(packages["sanity-check"], tmp_path / "root") / "DEBIAN/prerm"
    etc = tmp_path / "etc"
    (etc / "prolog.d").mkdir(parents=True)

    def before(action, status):
        return execute(script, action, status=status, env=os.environ | {"SLURM_CONF": str(etc / "slurm.conf")}).stderr

    (etc / "slurm.conf").write_text("#Prolog=/usr/libexec/sanity-check/prolog\n")
    (etc / "slurm.conf.bak").write_text("Prolog=/usr/libexec/sanity-check/prolog\n")
    if "/run/slurm/conf" in before("remove", status=None):
        pytest.skip("this machine's own Slurm uses the package")
    assert before("remove", status=0) == ""

    (etc / "plugstack.conf").write_text("required /usr/lib/slurm/sanity-check.so\n")
    (etc / "prolog.d/50").symlink_to("/usr/libexec/sanity-check/prolog")
    assert sorted(re.findall(f"{etc}/(.*)", before("remove", status=1))) == ["plugstack.conf", "prolog.d/50"]
    assert before("upgrade", status=0) == ""


def test_from_a_package_to_a_drained_node_and_back_out(cluster, prefix):
    for folder in (BUILD, CHECKOUT):
        if folder.exists() and not prefix.is_relative_to(folder):
            cluster.hide_from_nodes(folder)
    etc, command = cluster.folder / "etc", prefix / "bin/sanity-check"
    slurm_conf = (etc / "slurm.conf").read_text()
    assert "sanity-check" not in cluster.run("sbatch", "--help").stdout

    hook_into_slurm(cluster, prefix)
    assert "4 nodes: 0 mistakes, 1 warning" in cluster.run(command, "doctor", "--nodes", root=True).stdout

    options = set(re.findall(r"--sanity-check[a-z-]*=\S+", cluster.run("sbatch", "--help").stdout))
    page = execute("sh", "-c", 'zcat -f "$0"*', prefix / "share/man/man7/sanity-check-job.7").stdout
    documented = set(re.findall(r"^\.B (--\S+)", page.replace("\\", ""), re.M))
    assert documented == options - {"--sanity-check=help"}

    cluster.fault("n2", "slow-gemm")
    enforce(cluster)
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3)
    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=1)]
    assert "sanity-check: passed" in job.output
    has_pmix = "pmix" in cluster.run("sh", "-c", "srun --mpi=list 2>&1").stdout
    wire = "MPI" if has_pmix and (prefix / "lib/sanity-check/libsanity-mpi-1.so").exists() else "TCP"
    assert re.search(rf"^  allreduce +pass .*{wire}", job.output, re.M)
    assert list(cluster.drained()) == ["n2"]

    (etc / "slurm.conf").write_text(slurm_conf)
    (etc / "plugstack.conf").unlink()
    cluster.reconfigure()
    cluster.hide_from_nodes(prefix / "libexec/sanity-check")
    job = cluster.submit(nodes=3)
    assert job.wait() == "COMPLETED"
    assert "sanity-check" not in job.output
    assert list(cluster.drained()) == ["n2"]
