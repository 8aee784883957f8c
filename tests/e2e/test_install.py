"""`cmake --install` gives a tree that works wherever it is put."""

import json
import os
import re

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
    assert programs == {path.name for path in (BUILD / "libexec/sanity-check").iterdir()} - {"stand-in-training"}
    assert (prefix / "lib/sanity-check/libnccl-profiler-sanity.so").is_file()
    assert (prefix / "share/sanity-check/enroot/mounts.d/50-sanity-check.fstab").is_file()
    assert (prefix / "lib/slurm/sanity-check.so").is_file()
    assert (prefix / "share/sanity-check/sanity-check.conf").is_file()
    assert (prefix / "share/doc/sanity-check/NOTICE").is_file()
    assert (prefix / "share/sanity-check/monitoring/alerts.yml").is_file()
    assert gemm_verdict(prefix, status=0) == "pass"


def test_no_program_looks_for_libraries_in_a_folder_of_the_builders(prefix):
    for tree in (prefix, BUILD):
        files = [tree / "bin/sanity-check", tree / "lib/slurm/sanity-check.so", *tree.glob("libexec/sanity-check/*")]
        sections = execute("readelf", "--dynamic", *files, *tree.glob("lib/sanity-check/*"), status=None).stdout

        assert "libmpi" in sections
        assert re.findall(r"\((?:RPATH|RUNPATH)\).*", sections) == []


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


def test_the_units_name_the_command_of_their_prefix(tmp_path):
    staging = os.environ | {"DESTDIR": str(tmp_path)}
    execute("cmake", "--install", BUILD, "--prefix", "/opt/other", "--component", "monitor", env=staging)
    units = [path.read_text() for path in tmp_path.glob("opt/other/lib/systemd/system/*.service")]

    assert len(units) == 3
    assert all("\nExecStart=/opt/other/bin/sanity-check " in unit for unit in units)


def test_enroot_mounts_the_library_from_its_prefix_and_does_without_it(tmp_path):
    staging = os.environ | {"DESTDIR": str(tmp_path)}
    execute("cmake", "--install", BUILD, "--prefix", "/opt/other", "--component", "node", env=staging)
    text = (tmp_path / "opt/other/share/sanity-check/enroot/mounts.d/50-sanity-check.fstab").read_text()
    [(source, target, _, options, *_)] = [line.split() for line in text.splitlines() if not line.startswith("#")]

    assert source == target == "/opt/other/lib/sanity-check"
    assert (tmp_path / source[1:] / "libnccl-profiler-sanity.so").is_file()
    assert {"bind", "ro", "nofail"} <= set(options.split(","))
    assert "noexec" not in options


def test_what_nccl_loads_needs_only_an_old_libc_and_neither_allocates_nor_locks():
    library = BUILD / "lib/sanity-check/libnccl-profiler-sanity.so"
    dynamic = execute("readelf", "--dynamic", library).stdout
    versions = re.findall(r"Name: (\S+)", execute("readelf", "--version-info", library).stdout)
    exported = execute("nm", "--dynamic", "--defined-only", library).stdout.split()[2::3]
    imported = execute("nm", "--dynamic", "--undefined-only", library).stdout

    # On some processors, the stack protector's canary is in the loader.
    assert re.findall(r"\(NEEDED\).*\[(?!ld-linux)(.*)\]", dynamic) == ["libc.so.6"]
    assert re.findall(r"RPATH|RUNPATH|RELR", dynamic) == []
    assert versions
    assert [name for name in versions if not re.fullmatch(r"GLIBC_2\.(\d|1[0-7])(\.\d+)?", name)] == []
    assert exported == ["ncclProfiler_v3", "ncclProfiler_v4", "ncclProfiler_v5"]
    assert re.findall(r"\w*(?:alloc|memalign|strdup|mutex|lock@|_Z|__tls_get_addr)\w*", imported) == []


def read_page(prefix, name):
    page = execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", prefix / "share/man" / name)
    assert page.stderr == ""
    return page.stdout


def test_the_man_pages_have_every_command_option_and_check(prefix):
    command = prefix / "bin/sanity-check"
    page = read_page(prefix, "man1/sanity-check.1")
    sections = dict(re.findall(r"^   sanity-check (\w+) \[.*\n((?:(?:    .*)?\n)+)", page, re.M))
    names = re.findall(r"^  ([a-z]+)  ", execute(command, "--help").stdout, re.M)

    assert list(sections) == names
    assert {"run", "certify", "monitor"} <= set(names)
    assert execute(command, "--version").stdout.strip() in page
    for name in names:
        options = set(re.findall(r"^ {2,10}(?:-\w, *)?(--[a-z-]+)", execute(command, name, "--help").stdout, re.M))
        assert set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", sections[name], re.M)) | {"--help", "--config"} == options

    page = read_page(prefix, "man7/sanity-check-job.7")
    for check in json.loads(execute(command, "list", "--json", "--config=/dev/null").stdout)["checks"]:
        assert re.search(rf"^ +{check['name']}\s+{re.escape(check['description'])}$", page, re.M)
    assert '#state_dir = "/var/lib/sanity-check";' in read_page(prefix, "man5/sanity-check.conf.5")
    assert "--node NAME" in read_page(prefix, "man8/sanity-checkd.8")


def test_bash_completes_commands_options_and_values(prefix):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sanity_check "$1"; echo "${COMPREPLY[@]}"'
        file = prefix / "share/bash-completion/completions/sanity-check"
        return execute("bash", "-c", script, file, prefix / "bin/sanity-check", *words, cwd=prefix).stdout.split()

    assert complete("re") == ["retest", "resume", "report"]
    assert complete("--v") == ["--version"]
    assert complete("--config", "x", "history", "--r") == ["--rma"]
    assert complete("certify", "--du") == ["--duration"]
    assert complete("run", "--checks", "gemm,qu") == ["gemm,quick"]
    assert complete("run", "--device", "=") == ["auto", "cuda", "cpu"]
    assert complete("run", "--device", "=", "cu") == ["cuda"]
    assert complete("run", "--set", "burn") == ["burn.seconds=", "burn.seed="]
    assert complete("run", "--sysroot", "b") == ["bin"]
    assert sorted(complete("explain", "bin/")) == ["bin/sanity-check", "bin/sanity-checkd"]
    assert complete("brake", "o") == ["on", "off"]
    assert complete("run", "--json", "x") == []
