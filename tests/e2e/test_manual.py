"""Whatever the manual names exists: its links, and the commands, options and scripts in its code blocks."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote

import pytest

import manual
from programs import BUILD, CHECKOUT, execute

each_page = pytest.mark.parametrize("page", manual.pages())

LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)|\b(?:href|src)=\"([^\"]+)\"", re.M)
# Not a package or a file of that name, as in `apt install sanity-check sanity-check-node`.
OUR_COMMAND = re.compile(r"(?:^|[|;&(]|\bsudo|\bbin/| -- )\s*sanity-check +([a-z][\w-]*)([^|;&#)]*)")
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
SOURCES = [path for path in CHECKOUT.iterdir() if not path.name.startswith((".", "build")) or path.name == ".ci"]


def anchors(page):
    """As GitHub makes them."""
    seen = Counter()
    for heading in manual.headings(page):
        words = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
        seen[re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")] += 1
    return {f"{name}-{number}" if number else name for name, count in seen.items() for number in range(count)}


def resolves(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = ((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page
    if not target.exists() or not target.is_relative_to(CHECKOUT):
        return False
    return not anchor or (target.suffix == ".md" and anchor in anchors(target))


def code(page):
    """Each block, and each line of it that is typed or is part of a script."""
    for block in manual.blocks(page):
        for line in block.commands if block.tag in ("sh", "console") else block.text.splitlines():
            yield block, line


@cache
def options_of(command):
    """None if there is no such command."""
    said = execute(BUILD / "bin/sanity-check", command, "--help", status=None)
    known = said.returncode == 0 and re.search(rf"sanity-check {command}\b", said.stdout)
    return set(OPTION.findall(said.stdout)) if known else None


def unknown_words(line):
    for command, rest in OUR_COMMAND.findall(line):
        if options_of(command) is None:
            yield command
        else:
            yield from set(OPTION.findall(rest.partition(" -- ")[0])) - options_of(command)


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    text = re.sub(r"`[^`\n]*`", "", manual.prose(page))
    links = ["".join(groups) for groups in LINK.findall(text)]

    assert [link for link in links if not re.match(r"[a-z]+:", link) and not resolves(page, link)] == []


@each_page
def test_every_command_in_a_block_exists_and_takes_the_options_shown(page):
    assert [f"{block}: {word}" for block, line in code(page) for word in unknown_words(line)] == []


@each_page
def test_every_option_of_a_job_exists(page):
    # Only a live sbatch can list them.
    known = set(re.findall(r'\{"(sanity-check[a-z-]*)",', (CHECKOUT / "core/config/request.cpp").read_text()))

    assert set(re.findall(r"--(sanity-check(?:-[a-z]+)*)", (CHECKOUT / page).read_text())) <= known


@each_page
def test_every_script_in_a_block_exists(page):
    named = [(block, name) for block, line in code(page) for name in re.findall(r"(?<![\w/])scripts/[\w/.-]*\w", line)]

    assert [f"{block}: {name}" for block, name in named if not (CHECKOUT / name).exists()] == []


def test_every_page_that_a_source_file_names_exists():
    found = execute(
        "grep",
        "-rIoE",
        "--exclude-dir=releases",
        r"(^|[^[:alnum:]/])docs/[[:alnum:]/-]+\.md(#[[:alnum:]_-]+)?",
        *SOURCES,
    )
    named = [re.fullmatch(r"(.*?):.?(docs/.*)", line).groups() for line in found.stdout.splitlines()]

    assert [(file, link) for file, link in named if not resolves("README.md", link)] == []


def test_these_tests_notice_what_does_not_exist():
    assert list(unknown_words("sudo sanity-check report 7 --html --pdf | sanity-check reprot")) == ["--pdf", "reprot"]
    assert resolves("docs/jobs.md", "#my-job-died")
    assert not resolves("docs/jobs.md", "#my-job-lives")
    assert not resolves("docs/jobs.md", "no-such-page.md")
