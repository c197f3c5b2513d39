"""What an agent claims that a test shows, and what running that test came to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, TypedDict

from sequant.analysis.criteria import leading_id
from sequant.analysis.verdict import own_lines

Strength = Literal["proven", "new", "holds", "failing", "none"]

SKIPPED = "was skipped"
MEANINGS: dict[Strength, str] = {
    "proven": "fails without the change, and passes with it",
    "new": "passes, and needs code that the change adds",
    "holds": "does not show the change: it passes with or without it",
}

_LONGEST_SELECTOR = 500
_NAMING = re.compile(
    r"[\s*_:|\u2013\u2014-]*(?P<word>PROOF|CHALLENGE)\b[*_]*:?[*_]*\s+(?:`(?P<quoted>[^`]+)`|(?P<plain>.+))"
)
_MISSING_NAME = re.compile(
    r"has no attribute '(\w+)'|name '(\w+)' is not defined|\b(\w{1,100})\)? is not (?:a function|defined)"
)
_NO_TEST = re.compile(r"(?:none|n/a)(?:$|[\s.,:;])", re.IGNORECASE)


class Proof(TypedDict):
    criterion: str
    test: str
    result: Strength
    why: str


def read_claims(message: str, criteria: Iterable[str], *, cut: bool = False) -> dict[str, str]:
    """Each criterion's selector. The last line counts, and `PROOF none` gives an empty one."""
    return dict(named_tests(message, criteria, "PROOF", cut=cut))


def named_tests(
    message: str, criteria: Iterable[str], word: str, *, cut: bool = False
) -> Iterator[tuple[str, str]]:
    """The criterion and selector of each line such as `AC-1: <word> <selector>`."""
    names = set(criteria)
    for line, _ in own_lines(message, cut=cut):
        text = line.strip()
        name, rest = leading_id(text.lstrip("-*+`| "))
        if name in names and (match := _NAMING.match(rest)) and match["word"] == word:
            selector = (match["quoted"] or match["plain"].rstrip("`*| ")).strip()
            if not selector.startswith("<"):
                yield name, "" if _NO_TEST.match(selector) else selector[: _LONGEST_SELECTOR + 1]


def by_test(proofs: Sequence[Proof]) -> list[list[Proof]]:
    """Those that name the same test, however they spell it, stand together."""
    groups: dict[tuple[str, ...], list[Proof]] = {}
    for proof in proofs:
        groups.setdefault(identity(proof["test"]), []).append(proof)
    return list(groups.values())


def shared_with(proofs: Sequence[Proof]) -> dict[str, list[str]]:
    """By criterion, the others that its test is named for."""
    groups = ([proof["criterion"] for proof in group] for group in by_test(proofs))
    return {name: [other for other in names if other != name] for names in groups for name in names}


def identity(selector: str) -> tuple[str, ...]:
    path, name = split_selector(selector)
    return path, *re.split("::| > ", name)


def split_selector(selector: str) -> tuple[str, str]:
    """The file or folder that it starts with, if any, and the rest."""
    first, _, rest = selector.partition("::")
    if " > " in first:
        first, _, rest = selector.partition(" > ")
    is_path = re.fullmatch(r"\.|.*\.[A-Za-z]{1,4}|(?!Test[A-Z_])\S*/\S*", first)
    return (str(PurePosixPath(first)), rest) if is_path else ("", selector)


def selector_fault(selector: str) -> str | None:
    """Why a runner must not be given it."""
    path, name = split_selector(selector)
    # pytest reads more options from a file that is named after an @.
    if any(part.startswith(("-", "@", "+")) for part in (selector, path)) or name.startswith("--"):
        return "is an option, not a test"
    if path.startswith(("/", "~")) or ".." in PurePosixPath(path).parts:
        return "lies outside the repository"
    if len(selector) > _LONGEST_SELECTOR or not selector.isprintable():
        return "cannot be the name of a test"
    return None


def missing_names(output: str) -> set[str]:
    """What a failed test found undefined, which Python and Node notice only as it runs."""
    return {"".join(groups) for groups in _MISSING_NAME.findall(output)}
