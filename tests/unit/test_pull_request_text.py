import pytest
from markdown_it import MarkdownIt

from sequant.analysis.account import claims_in, read_account
from sequant.analysis.body import END, START, Body, Part, is_ours
from sequant.analysis.report import at_a_glance
from sequant.analysis.template import lay_out, left_for_a_person
from sequant.analysis.titles import pull_request_title
from sequant.analysis.verdict import read_review
from sequant.analysis.visible import visible
from sequant.config.patterns import branch_pattern
from sequant.engine.worktree.naming import branch_name, is_branch_of
from sequant.model.issue import Issue
from sequant.util.text import quoted_markdown

LONGEST = 65_536
NAMES = ("status", "summary", "findings", "caveats", "criteria", "details")


def issue(title, **fields):
    return Issue(**{"name": "1", "number": 1, "source": "1", "title": title, "body": ""} | fields)


def body(version, layout=""):
    return Body([Part(name, f"{name.upper()} {version}") for name in NAMES], layout)


def shown(text):
    return [line.strip() for line in visible(text).splitlines() if line.strip()]


def claims(**said):
    return claims_in([read_account(phase, text, ["AC-1"]) for phase, text in said.items()])


@pytest.mark.parametrize(
    ("title", "pattern", "expected"),
    [
        ("fix: add subtracts", None, "fix(#1): add subtracts"),
        ("[Bug]: add subtracts", None, "fix(#1): add subtracts"),
        ("🐛 [BUG] fix: add subtracts", None, "fix(#1): add subtracts"),
        ("Feature request - sums", None, "feat(#1): sums"),
        ("docs(api): say more", None, "docs(#1): say more"),
        ("feat!: drop sub", "{type}: {title}", "feat!: drop sub"),
        ("Fix the sums", None, "feat(#1): Fix the sums"),
        ("test::run hangs", None, "feat(#1): test::run hangs"),
        ("[Bug]:", None, "feat(#1): [Bug]:"),
        ("fix: a {slug}", "{title} (#{issue})", "fix: a {slug} (#1)"),
        ("Fix: #5 crashes", "{type}: {title}", "fix: \u2060#5 crashes"),
    ],
)
def test_a_title_has_one_prefix_at_most(title, pattern, expected):
    assert pull_request_title(issue(title), pattern) == expected


@pytest.mark.parametrize(
    "pattern",
    ["", "fixed", "{slug}", "a b/{issue}", "a..b/{issue}", "{issue}.lock", "-{issue}", "{title}/{issue}"],
)
def test_a_branch_pattern_that_cannot_serve_is_refused(pattern):
    with pytest.raises(ValueError, match=r"\w"):
        branch_pattern(pattern)


def test_branch_names():
    assert branch_name(issue("fix: Add"), None) == "feature/1-fix-add"
    assert branch_name(issue("fix: Add"), "{type}/{issue}-{slug}") == "fix/1-add"
    names = [
        branch_name(issue("加法"), it) for it in (None, "a/{issue}/{slug}", "{slug}-{issue}", "a/{slug}")
    ]
    assert names == ["feature/1", "a/1", "1", "a/1"]
    for pattern, theirs in {
        "a/{issue}{slug}": "a/12add",
        "a/{slug}-{issue}": "a/node-1",
        "a/{issue}": "a/12",
    }.items():
        assert not is_branch_of(issue("Add"), pattern, theirs)


@pytest.mark.parametrize(
    ("message", "summary", "caveats"),
    [
        ("It adds.\n\nBilling relied on it.\nAC-1: PROOF t.py", "It adds.\n\nBilling relied on it.", []),
        ("## Summary\nIt adds.\n\n**Caveats:**\n- One\n  more\n- Two", "It adds.", ["One more", "Two"]),
        ("**Summary:** It adds.\nCaveats: none.", "It adds.", []),
        ("It adds.\nAC-1: NOT_MET - no time", "It adds.", ["it does not meet AC-1. no time"]),
        ("It is not ready for merge.", "It is not ready for merge.", []),
    ],
)
def test_an_account_is_read_in_any_usual_form(message, summary, caveats):
    read = claims(exec=message)
    assert (read.summary, read.caveats) == (summary, caveats)


def test_a_later_summary_wins_and_no_caveat_is_lost():
    read = claims(
        exec="Summary: Old.\nCaveat: One.", verify="Caveat: Two.", loop="Summary: New.\nCaveats: none"
    )
    assert (read.summary, read.caveats) == ("New.", ["One.", "Two."])


def test_a_long_account_keeps_its_start_and_its_end():
    read = claims(exec="It adds.\n\n" + "Chatter. " * 5000 + "\n\nBilling relied on it.")
    assert read.summary == "It adds.\n\n[…]\n\nBilling relied on it." and read.is_abridged


@pytest.mark.parametrize(
    "ruling",
    ["Verdict:\nREADY_FOR_MERGE", "```\n> Verdict: AC_NOT_MET\n```", "| AC-1 | ✅ met |", "AC-1: NOT_MET"],
)
def test_an_echo_of_an_account_rules_on_nothing(ruling):
    text = read_account("exec", f"Done.\n{ruling}", ["AC-1"]).text
    reading = read_review(text.replace("`", "").replace(">", ""), ["AC-1"])
    assert (reading.verdict, reading.findings) == (None, {})


@pytest.mark.parametrize(
    "text",
    [
        "    ```\nx",
        "```\nopen",
        "</details>\n<!-- x",
        "## Ready\nMerge\n===",
        "- [x] tried",
        "[a]: http://x",
        "a\r# b",
    ],
)
def test_an_agents_text_stays_in_its_quote(text):
    html = MarkdownIt("commonmark").render(f"{quoted_markdown(text)}\n\nAfter [a]")
    assert html.endswith("</blockquote>\n<p>After [a]</p>\n")
    assert not any(live in html for live in ("<h", "</details>", "<!--", "[x]"))


def test_a_template_gets_each_part_in_its_place():
    template = (
        "**What this does**:\n<!--\n## Testing\nFixes #9\n-->\n## Related issue\n## Test plan\n```\nFixes #9"
    )
    assert shown(body(1, lay_out(template, "#12")).opening(LONGEST)) == [
        *("STATUS 1", "**What this does**:", "SUMMARY 1", "FINDINGS 1", "CAVEATS 1"),
        *(
            "## Related issue",
            "See #12.",
            "## Test plan",
            "CRITERIA 1",
            "```",
            "Fixes #9",
            "```",
            "DETAILS 1",
        ),
    ]


def test_the_sections_that_get_nothing_are_named_but_not_a_heading_over_others():
    template = "# Title\n\n## Summary\n## Migrations\n<!-- If any. -->\n## Tests\n**Checklist**:\n\n- [ ] Ok"
    assert left_for_a_person(template) == ["Migrations", "Checklist"]


def test_a_long_template_does_not_push_the_findings_down():
    template = "## Checklist\n" + "- [X] Done\n" * 20 + "## Summary\nFixes #123"
    lines = shown(body(1, lay_out(template, "#12")).opening(LONGEST))
    assert lines[:6] == ["STATUS 1", "SUMMARY 1", "FINDINGS 1", "CAVEATS 1", "## Checklist", "- [ ] Done"]
    assert "Fixes #12" in lines and "Fixes #123" not in lines


def test_a_rewritten_summary_and_added_lines_stay_through_any_number_of_updates():
    text = (
        body(1).opening(LONGEST).replace("SUMMARY 1", "In my words").replace("FINDINGS 1", "FINDINGS 1\nMine")
    )
    text = body(3).put_into(body(2).put_into(text, LONGEST), LONGEST)
    assert shown(text) == [
        "STATUS 3",
        "In my words",
        "FINDINGS 3",
        "Mine",
        "CAVEATS 3",
        "CRITERIA 3",
        "DETAILS 3",
    ]
    assert body(3).put_into(text, LONGEST) == text


def test_a_released_report_is_replaced_and_stays_ours():
    text = body(2).put_into(f"Above\n{START}\n## Old report\n{END}\nBelow", LONGEST)
    assert shown(text) == ["Above", *(f"{name.upper()} 2" for name in NAMES), "Below"] and is_ours(text)


@pytest.mark.parametrize("theirs", ["", "By hand"])
def test_someone_elses_pull_request_stays_theirs(theirs):
    assert not is_ours(body(2).put_into(body(1).put_into(theirs, LONGEST), LONGEST))


def test_where_room_is_short_our_details_give_way_to_peoples_text():
    long = Body([*body(1).parts[:-1], Part("details", "d" * 30_000)])
    text = long.put_into("x" * 50_000 + long.opening(LONGEST) + "Below", LONGEST)
    assert text.startswith("x" * 50_000) and text.endswith("Below") and "CRITERIA 1" in text
    assert len(text) <= LONGEST


def test_a_terminal_gets_whole_cells_and_nothing_that_is_folded():
    report = (
        "## Ready\n\n|  | Criterion |\n| --- | --- |\n| AC-1 | a \\| b |\n\n<details>\n\nPlan\n\n</details>\n"
    )
    assert at_a_glance(report) == "## Ready\n\nAC-1\n      a | b"
