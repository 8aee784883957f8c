"""Every key, from the comments of the sample configuration.

There, "## " begins a section, and a setting's comment stands to its right and may go on below. A line of that comment
that begins with "- " describes a key of a list's entries. tests/core/config_test.cpp holds the defaults to the code's.
"""

import re
from dataclasses import dataclass

from .inputs import source
from .markdown import code, table

SETTING = re.compile(r"(?P<lead>#? *)(?P<key>\w+) = (?:\{|(?P<value>.*?);)(?: +# (?P<comment>.*))?")
ENTRY_KEY = re.compile(r" +# - (?P<key>\w+)(?: = (?P<value>[^:]+))?: (?P<comment>.*)")


@dataclass
class Key:
    path: str
    default: str | None
    meaning: str


def keys_in(lines: list[str]) -> list[Key]:
    keys: list[Key] = []
    groups: list[str] = []
    for line in filter(None, lines):
        if found := SETTING.fullmatch(line):
            path = ".".join([*groups, found["key"]])
            is_default = found["lead"].startswith("#") and found["lead"] != "# "
            if found["value"] or found["comment"]:
                keys.append(Key(path, found["value"] if is_default else None, found["comment"] or ""))
            if not found["value"]:
                groups.append(found["key"])
        elif found := ENTRY_KEY.fullmatch(line):
            keys.append(Key(f"{keys[-1].path.split('[]')[0]}[].{found['key']}", found["value"], found["comment"]))
        elif found := re.fullmatch(r" +# +(.*)", line):
            keys[-1].meaning += " " + found[1]
        elif re.fullmatch(r"#? *\};", line):
            groups.pop()
        else:
            raise ValueError(f"cannot read this line of the sample configuration: {line}")
    return keys


def describe(section: str) -> str:
    title, *lines = section.splitlines()
    rows = [(code(key.path), code(key.default) if key.default else "", key.meaning) for key in keys_in(lines)]
    return f"## {title}\n\n{table(['Key', 'Default', 'Meaning'], rows)}"


def parts() -> dict[str, str]:
    _, *sections = source("etc/sanity-check.conf").split("\n## ")
    return {"KEYS": "\n\n".join(map(describe, sections))}
