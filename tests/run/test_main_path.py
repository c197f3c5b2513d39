import json
from pathlib import Path

import pytest

from tests.support.sandbox import BODY, BRANCH, BUGGY, FIX, ISSUE, TITLE


def test_a_github_issue_becomes_a_pull_request_of_the_checked_commit(box, github, agent):
    result = box.run(12)

    record, pull = result.issue, github.pull
    assert result.code == 0
    assert (record["status"], record["verdict"], record["branch"]) == ("ready", "READY_FOR_MERGE", BRANCH)
    assert [(c["id"], c["text"], c["status"]) for c in record["criteria"]] == [
        ("AC-1", "add 2 3 prints 5", "MET"),
        ("AC-2", "add 0 0 prints 0", "MET"),
    ]
    assert [(p["phase"], p["agent"], p["success"]) for p in record["phases"]] == [
        (phase, "command", True) for phase in ("spec", "exec", "qa")
    ]
    assert (record["pr"], record["head"]) == (pull["html_url"], github.head_of(pull))
    assert (pull["title"], pull["base"]["ref"], pull["draft"]) == ("fix(#12): Add subtracts", "main", False)
    assert "Fixes #12" in pull["body"] and record["head"][:12] in pull["body"]
    assert [comment["body"].split("\n")[0] for comment in github.comments] == [
        "<!-- sequant:plan -->",
        "<!-- sequant:review -->",
    ]
    assert len(github.requests) == 6, "Each comment's reply serves as the next look at the issue."
    assert box.sequant("status", "--json").issue == record


def test_a_markdown_file_ends_at_a_branch_and_leaves_the_checkout_alone(box, agent):
    box.write({"calc.sh": BUGGY + "# unsaved\n", "staged.txt": "x"})
    box.git("add", "staged.txt")
    before = box.git("status", "--porcelain", "--branch", "--ignored"), box.git("rev-parse", "main")

    record = box.run("bug.md").issue

    assert (record["issue"], record["status"], record["pr"]) == ("bug", "ready", None)
    assert record["worktree"] == str(box.folder / "worktrees/calc/bug-add-subtracts")
    assert box.git("show", "feature/bug-add-subtracts:calc.sh") == "add() { echo $(($1 + $2)); }"
    assert Path(record["report"]).read_text().startswith("## ✅ Ready to merge")
    assert (box.git("status", "--porcelain", "--branch", "--ignored"), box.git("rev-parse", "main")) == before


def test_each_phase_is_briefed_and_has_the_four_variables(box, agent):
    note = f"env | grep ^SEQUANT_ > {box.folder}/$SEQUANT_PHASE.env"
    agent.script(spec=f"{note}; echo THE PLAN", exec=f"{note}; {FIX}; commit", qa=f"{note}; approve")

    worktree = box.run("bug.md").issue["worktree"]

    for phase in ("spec", "exec", "qa"):
        variables = set((box.folder / f"{phase}.env").read_text().splitlines())
        wanted = {"ORCHESTRATOR=sequant-run", f"WORKTREE={worktree}", f"PHASE={phase}", "ISSUE=bug"}
        assert {f"SEQUANT_{variable}" for variable in wanted} <= variables
        assert agent.prompt(phase).startswith(f"Phase: {phase}\n")
        assert "AC-1: add 2 3 prints 5" in agent.prompt(phase)
    assert "THE PLAN" in agent.prompt("exec")
    assert "+add() { echo $(($1 + $2)); }" in agent.prompt("qa") and "passed: . ./calc.sh" in agent.prompt(
        "qa"
    )


@pytest.mark.parametrize("reference", ["#12", "https://github.com/acme/calc/issues/12#issuecomment-1"])
def test_other_ways_to_name_a_github_issue(box, github, reference):
    assert box.run(reference, "12", "--dry-run").issue["issue"] == "12"


@pytest.mark.parametrize(
    ("file", "text", "name", "branch"),
    [
        ("12.md", ISSUE, "file-12", "feature/file-12-add-subtracts"),
        ("my notes/a bug.md", ISSUE, "a bug", "feature/a-bug-add-subtracts"),
        ("sum.md", f"# 足し算\n\n{BODY}", "sum", "feature/sum"),
        ("saved.md", "\ufeff" + ISSUE.replace("\n", "\r\n"), "saved", "feature/saved-add-subtracts"),
        ("front.md", f"---\nowner: me\n---\n{ISSUE}", "front", "feature/front-add-subtracts"),
        ("paste.md", f"\x1b[1m# {TITLE}\x1b[0m\n\n{BODY}", "paste", "feature/paste-add-subtracts"),
    ],
)
def test_files_as_people_name_and_save_them(box, file, text, name, branch):
    box.write({file: text})

    record = box.run(file).issue

    assert (record["issue"], record["branch"], record["status"]) == (name, branch, "ready")
    assert [criterion["text"] for criterion in record["criteria"]] == ["add 2 3 prints 5", "add 0 0 prints 0"]


def test_a_task_is_an_issue_that_can_be_named_afterwards(box, agent):
    name = box.run("--task", "Make add add", "--phases", "spec").issue["issue"]

    record = box.run(name).issue

    assert name.startswith("task-") and record["status"] == "ready"
    assert agent.calls == ["spec", "exec", "qa"]
    assert "Make add add" in record["criteria"][0]["text"]


def test_criteria_come_from_the_plan_when_the_issue_has_none(box, agent):
    agent.script(spec="printf 'Plan.\\n\\n## Acceptance criteria\\n- it adds\\n- it is tested\\n'")

    record = box.run("--task", "Make add add").issue

    assert [criterion["text"] for criterion in record["criteria"]] == ["it adds", "it is tested"]
    assert "the planning agent proposed these" in Path(record["report"]).read_text()


def test_no_pr_pushes_and_posts_nothing(box, github):
    assert box.run(12, "--no-pr").issue["status"] == "ready"
    assert {method for method, _ in github.requests} == {"GET"}
    assert github.git("branch", "--list", "feature/*") == ""


def test_comments_can_be_switched_off(box, github):
    box.configure(comments=False)

    assert box.run(12).issue["pr"] and github.comments == []


def test_a_dry_run_shows_the_plan_and_makes_nothing(box, github, agent):
    result = box.sequant("run", 12, "--dry-run", "--models", "exec=big", "--efforts", "high")

    assert result.code == 0
    assert f"{BRANCH}, from main" in result.out and "exec: command big high" in result.out
    assert agent.calls == [] and not (box.folder / "worktrees").exists()
    assert box.sequant("status", "--json").json == {"issues": []}


def test_usage_is_added_up_and_an_unknown_cost_is_null(box, agent):
    def using(**usage):
        return f"report '{json.dumps({'usage': {'m': {'inputTokens': 100, 'outputTokens': 10, **usage}}})}'"

    agent.script(
        spec=using(costUsd=0.25), exec=f"{FIX}; commit; {using(costUsd=0.5)}", qa=f"approve; {using()}"
    )

    known = box.run("bug.md", "--phases", "spec,exec").issue["usage"]
    unknown = box.run("bug.md").issue["usage"]

    assert (known["inputTokens"], known["outputTokens"], known["costUsd"]) == (200, 20, 0.75)
    assert (unknown["inputTokens"], unknown["costUsd"], unknown["knownCostUsd"]) == (300, None, 0.75)


def test_no_more_issues_work_at_once_than_concurrency_allows(box, agent):
    names = [f"{name}.md" for name in "abcd"]
    box.write(dict.fromkeys(names, ISSUE))
    log = box.folder / "log"
    two_are_in = f"until [ $(grep -c in {log}) -ge 2 ]; do sleep 0.02; done"
    agent.script(spec=f"echo in >> {log}; {two_are_in}", qa=f"echo out >> {log}; approve")

    result = box.run(*names, "--concurrency", 2)

    assert set(result.statuses.values()) == {"ready"}
    events = log.read_text().split()
    assert max(events[:n].count("in") - events[:n].count("out") for n in range(len(events))) == 2


def test_the_plain_output_tells_the_story_and_what_to_do_next(box):
    result = box.sequant("run", "bug.md")

    assert "[bug]   ✓ test passed" in result.err
    assert (
        "bug  ready  Add subtracts" in result.out
        and "git diff main...feature/bug-add-subtracts" in result.out
    )
    assert "AC-2 MET" in box.sequant("status", "bug.md").out
