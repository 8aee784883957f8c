"""What the pages are made from: the programs of a build, and the sources."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SANITY_BUILD_DIR", CHECKOUT / "build"))


class NotBuiltError(Exception):
    pass


def built(program: str) -> Path:
    if not (BUILD / program).is_file():
        raise NotBuiltError(f"{program} was not built")
    return BUILD / program


def output_of(program: str, *arguments: str) -> str:
    return subprocess.check_output([built(program), *arguments], encoding="utf-8", timeout=60)


@cache
def catalogue() -> Any:
    return json.loads(output_of("bin/sanity-check", "list", "--json", "--config=/dev/null"))


def source(path: str) -> str:
    return (CHECKOUT / path).read_text("utf-8")
