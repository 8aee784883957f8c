"""Configuring leaves out, with a word, each part whose libraries are missing."""

import os
import re
from pathlib import Path

from programs import CHECKOUT, execute


def configure(folder, *options, **more):
    return execute("cmake", "-S", CHECKOUT, "-B", folder, "-G", "Ninja", "-DSANITY_CUDA=OFF", *options, **more)


def pkg_config_without(folder, unwanted):
    folder.mkdir()
    for path in execute("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":"):
        for file in Path(path).glob("*.pc"):
            if not re.search(unwanted, file.name) and not (folder / file.name).exists():
                (folder / file.name).symlink_to(file)
    return os.environ | {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}


def test_the_gate_is_built_without_every_other_part(tmp_path):
    environment = pkg_config_without(tmp_path / "pkgconfig", "prometheus|libzmq")
    said = configure(tmp_path / "build", "-DSANITY_WITHOUT=Pages, cpu,mpi", env=environment).stderr
    commands = execute("ninja", "-C", tmp_path / "build", "-t", "commands", "all").stdout
    built = set(re.findall(r" -o (?:bin|lib|libexec)/(?:\S+/)?(\S+)", commands))

    assert re.search("Leaving out the exporter.*found no prometheus-cpp", said)
    assert re.search("Leaving out sanity-checkd.*found no ZeroMQ", said)
    assert re.search("Leaving out the tests.*no CPU device, no daemon", said)
    assert re.findall(r"SANITY_WITHOUT names (\w+)", said) == ["mpi", "cpu", "pages"]
    assert {"sanity-check", "sanity-check.so", "stage", "worker-node", "worker-nvml", "certify"} <= built
    assert [name for name in built if re.search("monitor|dashboard|diagnose|cpu|daemon|checkd|mpi", name)] == []
    assert re.findall(r"\S*(?:prometheus|openblas|libmpi|libzmq|microhttpd|chart\.min)\S*", commands) == []


def test_a_part_that_does_not_exist_is_refused(tmp_path):
    said = configure(tmp_path, "-DSANITY_WITHOUT=monitr", status=1).stderr

    assert "'monitr', which is no part. Choose from: mpi, cpu" in " ".join(said.split())
