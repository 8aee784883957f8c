"""Reads the manual, so that tests can run what its pages show."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

FENCED = re.compile(r"^ *(?P<fence>```+)(?P<tag>[^\n`]*)\n(?P<text>.*?)^ *(?P=fence) *$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ +(.*?) *$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str  # From the repository's root, as in docs/jobs.md.
    line: int
    heading: str  # The nearest above it, of any level.
    tag: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def commands(self):
        """What a reader types, with continued lines joined: an sh block's lines, or a console block's after `$ `."""
        lines = [line.strip() for line in re.sub(r" *\\\n *", " ", self.text).splitlines()]
        if self.tag == "console":
            return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        return [line for line in lines if line and not line.startswith("#")] if self.tag == "sh" else []


def pages():
    return ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]


def prose(page):
    """The page with its fenced blocks blanked out, and every other line in its place."""
    return FENCED.sub(lambda found: "\n" * found[0].count("\n"), (ROOT / page).read_text())


def headings(page):
    return HEADING.findall(prose(page))


def blocks(page, heading=None, tag=None):
    """The page's fenced blocks in their order, or only those under that heading, or with that tag."""
    source, lines = (ROOT / page).read_text(), prose(page).splitlines()
    every = []
    for found in FENCED.finditer(source):
        start = source.count("\n", 0, found.start())
        above = HEADING.findall("\n".join(lines[:start])) or [""]
        every.append(Block(page, start + 1, above[-1], found["tag"].strip(), textwrap.dedent(found["text"])))
    return [each for each in every if heading in (None, each.heading) and tag in (None, each.tag)]


def block(page, heading=None, tag=None, holding=""):
    """The one block that fits. A test that asks for it fails if the page has lost it, or gained another."""
    found = [each for each in blocks(page, heading, tag) if holding in each.text]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {heading=}, {tag=} and {holding=}"
    return found[0]
