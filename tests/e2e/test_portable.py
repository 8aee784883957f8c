"""What scripts/package --portable made asks no more of a host than glibc 2.28."""

import re
import subprocess

import pytest

from programs import BUILD, CHECKOUT, execute

pytestmark = pytest.mark.slow

GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d")
# Each with the programs that may need it.
FROM_THE_HOST = {"libnccl.so.2": "collective-cuda", "libcurl.so.4": "notify", "libmunge.so.2": "daemon-.*|launch"}


def package(pattern):
    found = list(BUILD.glob(f"packages/{pattern}"))
    if not found:
        pytest.skip("run scripts/package --portable first")
    return found[0]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("deb")
    execute("dpkg-deb", "--extract", package("*portable_amd64.deb"), root)
    return root / "usr"


def is_elf(path):
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


@pytest.fixture(scope="module")
def binaries(prefix):
    found = [path for path in prefix.rglob("*") if is_elf(path)]
    expected = {"sanity-check.so", "worker-cuda", "collective-cuda", "worker-cpu", "sanity-checkd", "dashboard"}
    assert expected <= {path.name for path in found}
    return found


def dynamic(path, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", execute("readelf", "--dynamic", path).stdout)


def test_no_symbol_is_newer_than_glibc_2_28(binaries):
    versions = set(re.findall(r"Name: GLIBC_(\S+)", execute("readelf", "--version-info", *binaries).stdout))

    assert "2.17" in versions
    assert [name for name in versions if not re.fullmatch(r"2\.(\d|1\d|2[0-8])(\.\d+)?", name)] == []


def test_every_library_is_bundled_but_those_that_the_manual_names(prefix, binaries):
    bundled = {path.name for path in (prefix / "lib/sanity-check-bundled").iterdir()}
    needs = [(path.name, library) for path in binaries for library in dynamic(path, "NEEDED")]
    others = [(name, library) for name, library in needs if library not in bundled and not GLIBC.fullmatch(library)]

    assert [pair for pair in others if not re.fullmatch(FROM_THE_HOST.get(pair[1], ""), pair[0])] == []
    assert [library for name, library in needs if name == "sanity-check.so" and not GLIBC.fullmatch(library)] == []
    listed = (prefix / "share/doc/sanity-check/bundled/README").read_text()
    assert [library for library in bundled if library not in listed] == []


def test_the_loader_of_glibc_2_28_binds_every_symbol(prefix, binaries):
    glibc = BUILD / "portable/toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
    assert "2.28" in execute(glibc / "ld-linux-x86-64.so.2", glibc / "libc.so.6").stdout
    programs = [path for path in binaries if ".so" not in path.name]
    environment = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}

    for program in programs:
        if not set(dynamic(program, "NEEDED")) & set(FROM_THE_HOST):
            said = execute(glibc / "ld-linux-x86-64.so.2", "--library-path", glibc, program, env=environment)
            folders = {path.rsplit("/", 1)[0] for path in re.findall(r"=> (\S+)", said.stdout)}
            assert said.stderr == "", program
            assert [each for each in folders if not each.startswith((str(glibc), str(prefix)))] == [], program


def test_root_looks_in_no_folder_of_the_builders(prefix, binaries):
    paths = {folder for path in binaries for tag in ("RPATH", "RUNPATH") for folder in dynamic(path, tag)}

    assert paths == {"$ORIGIN", "$ORIGIN/../lib/sanity-check-bundled", "$ORIGIN/../../lib/sanity-check-bundled"}
    for library in (prefix / "lib/sanity-check-bundled").iterdir():
        assert str(CHECKOUT).encode() not in library.read_bytes(), library


def test_the_rpm_and_the_tarball_hold_what_the_deb_holds(prefix, tmp_path):
    def files(root):
        return {path.relative_to(root): path.stat().st_size for path in root.rglob("*") if is_elf(path)}

    (tmp_path / "opt").mkdir()
    listing = execute("tar", "-xvvf", package("*.tar.gz"), "--numeric-owner", "--directory", tmp_path / "opt").stdout
    rpm = package("*.rpm")
    with rpm.open("rb") as source:
        archive = subprocess.run(["rpm2archive", "-"], stdin=source, capture_output=True, check=True).stdout
    subprocess.run(["tar", "--extract", "--gzip", "--directory", tmp_path], input=archive, check=True)
    requires = execute("rpm", "--query", "--package", "--requires", rpm).stdout.splitlines()
    unit = (tmp_path / "opt/sanity-check/lib/systemd/system/sanity-checkd.service").read_text()

    assert {(line.split()[1], line.split()[5].split("/")[0]) for line in listing.splitlines()} == {
        ("0/0", "sanity-check")
    }
    assert files(tmp_path / "usr") == files(tmp_path / "opt/sanity-check") == files(prefix)
    assert {line for line in requires if not line.startswith("rpmlib(")} == {"/bin/sh", "glibc >= 2.28"}
    assert "ExecStart=/opt/sanity-check/bin/sanity-checkd" in unit
