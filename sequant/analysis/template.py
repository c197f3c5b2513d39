"""Lays Sequant's parts into a repository's pull request template. It ticks no box: those are a person's."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from sequant.analysis.body import slot
from sequant.analysis.visible import visible
from sequant.util.text import with_fence_closed

_SHORT = 8
"""The visible lines of a template that may stand above the findings."""
_TOPICS = {
    "other": r"\btypes?\b|\bkind\b|check ?list|breaking|screenshot|release|changelog|user.facing|security",
    "tests": r"\btest|verif|validat|\bqa\b",
    "issue": r"\bissues?\b|ticket|\brelated\b",
    "summary": r"summary|descri|\bwhat\b|\bchanges?\b|overview|purpose|solution",
    "reason": r"\bwhy\b|motivation|context|background|problem",
}
_DEPTH_OF_BOLD = 7
_BOLD_LINE = re.compile(r"(\*\*|__)[^\n]+\1:?")
_TICKED = re.compile(r"^([\s>]*(?:(?:[-*+]|\d+[.)])\s+)+)\[[xX]\]")
_ISSUE_BLANK = re.compile(
    r"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +)"
    r"(?:#(?: ?[(<\[{](?!!--)[^)>\]}\n]*[)>\]}]+|[\w?]*(?:-\d+)?)|(?-i:[A-Z][A-Z0-9]+)-[\dX?]*(?![\w-]))",
    re.IGNORECASE,
)


class _Heading(NamedTuple):
    title: str
    depth: int
    start: int
    end: int


class _Section(NamedTuple):
    title: str
    depth: int
    topic: str
    start: int
    """The line after its heading and the comments under that."""
    end: int


def lay_out(template: str, reference: str | None) -> str:
    """`reference` is the issue's, such as `#12` or `ENG-12`."""
    lines = _with_nothing_left_open(template.strip()).split("\n")
    blocks = [it for it in MarkdownIt("commonmark").parse("\n".join(lines)) if it.map and it.type == "inline"]
    for block in blocks:
        for index in range(*block.map or (0, 0)):
            lines[index] = _filled_line(lines[index], reference)
    sections = list(_sections(lines))
    first = {section.topic: section for section in reversed(sections)}
    top, bottom = [slot("status")], [slot("details")]
    findings = f"{slot('findings')}\n{slot('caveats')}"
    added: list[tuple[int, str]] = []
    summary = first.get("summary")
    if (
        summary
        and len(list(filter(str.strip, visible("\n".join(lines[: summary.end])).split("\n")))) <= _SHORT
    ):
        added += [(summary.start, slot("summary")), (summary.end, findings)]
    else:
        top += [slot("summary"), findings]
        added += [(summary.start, "The builder's account is above.")] if summary else []
    if tests := first.get("tests"):
        added.append((tests.start, slot("criteria")))
    else:
        bottom.insert(0, slot("criteria"))
    for section in filter(None, [first.get("issue"), first.get("reason")]):
        if reference and reference not in "\n".join(lines[section.start : section.end]):
            added.append((section.start, f"See {reference}."))
    for index, text in sorted(added, key=lambda it: it[0])[::-1]:
        lines[index:index] = ["", text, ""]
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(["\n".join(top), "\n".join(lines), "\n".join(bottom)]))


def left_for_a_person(template: str) -> list[str]:
    """The headings of the sections into which `lay_out` puts nothing."""
    lines = _with_nothing_left_open(template.strip()).split("\n")
    sections = list(_sections(lines))
    first = {section.topic: section for section in reversed(sections) if section.topic != "other"}
    parents = [
        above
        for above, below in pairwise(sections)
        if below.depth > above.depth and not any(lines[above.start : above.end])
    ]
    return [it.title.strip("*_: ") for it in sections if it not in (*first.values(), *parents)]


def _with_nothing_left_open(template: str) -> str:
    """A comment that is never closed would hide the parts after it, so then only what shows is kept."""
    probe = "\n\nThe parts."
    hides_the_rest = not visible(with_fence_closed(template) + probe).endswith(probe)
    return with_fence_closed(visible(template) if hides_the_rest else template)


def _filled_line(line: str, reference: str | None) -> str:
    """An example such as "Fixes #123" would close that issue."""
    return _ISSUE_BLANK.sub(lambda match: match[1] + (reference or "#"), _TICKED.sub(r"\1[ ]", line))


def _sections(lines: list[str]) -> Iterator[_Section]:
    headings: list[_Heading] = []
    tokens = MarkdownIt("commonmark").parse("\n".join(lines))
    for token, following in pairwise([*tokens, *tokens[-1:]]):
        if token.level or not token.map:
            continue
        start, end = token.map
        is_bold = token.type == "paragraph_open" and _BOLD_LINE.fullmatch(lines[start].strip())
        if token.type == "heading_open":
            headings.append(_Heading(following.content, int(token.tag[1]), start, end))
        elif is_bold:
            headings.append(_Heading(lines[start], _DEPTH_OF_BOLD, start, start + 1))
        elif token.content.startswith("<!--") and headings and not "".join(lines[headings[-1].end : start]):
            headings[-1] = headings[-1]._replace(end=end)
    for heading, below in pairwise([*headings, _Heading("", 0, len(lines), 0)]):
        topics = (topic for topic, words in _TOPICS.items() if re.search(words, heading.title, re.IGNORECASE))
        yield _Section(heading.title, heading.depth, next(topics, "other"), heading.end, below.start)
