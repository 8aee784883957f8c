"""The folders show the design: includes point one way, and each folder has its own namespace."""

import re
from collections import defaultdict

import pytest

from programs import CHECKOUT

# Each may include itself and those before it, but an entry point or a tool is included by no other folder.
LIBRARIES = ["base", "core", "kernels", "probes", "store", "slurm", "report", "engine"]
PROGRAMS = [
    "watch",
    "spank",
    "prolog",
    "daemon",
    *(f"tools/{path.name}" for path in CHECKOUT.glob("tools/*/") if path.is_dir()),
]
# The command `sanity-check doctor` is the only program that is made of two folders.
ALSO = {"tools/cli": ["tools/doctor"]}
# What NCCL loads links nothing else of ours.
ONLY = {"watch": ["core/protocol"]}


def sources(folder):
    files = [path for path in (CHECKOUT / folder).rglob("*") if path.suffix in (".cpp", ".hpp", ".cu", ".cuh")]
    assert files
    return {str(path.relative_to(CHECKOUT)): path.read_text() for path in files}


@pytest.mark.parametrize("folder", LIBRARIES + PROGRAMS)
def test_includes_point_one_way(folder):
    before = LIBRARIES[: LIBRARIES.index(folder)] if folder in LIBRARIES else LIBRARIES
    allowed = tuple(f"{name}/" for name in [*ONLY.get(folder, before), folder, *ALSO.get(folder, [])])
    included = [(file, name) for file, text in sources(folder).items() for name in re.findall(r'#include "(.*)"', text)]

    assert [(file, name) for file, name in included if not name.startswith(allowed)] == []


@pytest.mark.parametrize("folder", LIBRARIES + PROGRAMS)
def test_a_folder_has_its_own_namespace_and_each_header_says_what_it_is(folder):
    for file, text in sources(folder).items():
        opened = set(re.findall(r"^namespace sanity(?:::(?:inline )?(\w+))?\S* \{", text, re.M))

        assert opened <= {folder.split("/")[-1]}, file
        assert text.startswith("// ") or file.endswith((".cpp", ".cu")), file


@pytest.mark.parametrize("folder", ["core", "store", "slurm", "report", "engine", "daemon"])
def test_what_a_service_would_run_never_sets_a_time_limit_on_its_process(folder):
    assert [file for file, text in sources(folder).items() if re.search(r"\b(alarm|end_process_after)\(", text)] == []


def test_processes_are_started_in_base_alone():
    starts = re.compile(r"\b(v?fork|posix_spawnp?|popen|system)\(")
    others = {file: text for folder in LIBRARIES[1:] + PROGRAMS for file, text in sources(folder).items()}

    assert [file for file, text in others.items() if starts.search(text)] == []


def test_no_two_types_share_a_name():
    """The linker would silently use the inline functions of one for both."""
    places = defaultdict(list)
    for folder in LIBRARIES + PROGRAMS:
        for file, text in sources(folder).items():
            linked = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", text, flags=re.M | re.S)
            for name in re.findall(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{", linked, re.M):
                places[folder, name].append(file)

    assert places["core", "Config"] == ["core/config/config.hpp"]
    assert [files for files in places.values() if len(files) > 1] == []
