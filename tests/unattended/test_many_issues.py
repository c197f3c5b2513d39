import random
from collections import Counter

import pytest

from tests.support.github import ADD_COMMENT, Refusal
from tests.support.sandbox import BODY, finish, reporting

OWN_FILE = "ls > seen-by-$SEQUANT_ISSUE; commit"


@pytest.fixture
def issues(github, agent):
    """Adds issues from {number: what it says first}. Each one's change lists the files it started with."""
    agent.script(exec=OWN_FILE)

    def add(texts):
        for number, text in texts.items():
            github.add_issue(number, "Work", f"{text}\n\n{BODY}")

    return add


def started_with(github, number):
    listed = github.git("show", f"feature/{number}-work:seen-by-{number}").split()
    return {int(name.removeprefix("seen-by-")) for name in listed if name.startswith("seen-by-")} - {number}


def bases(github):
    return {pull["head"]["ref"][8:-5]: pull["base"]["ref"] for pull in github.pulls.values()}


def test_dependents_start_from_their_dependencies_tips_and_stack_on_them(box, github, issues):
    issues({1: "", 2: "Depends on #1", 3: "- **Blocked by:** #1", 4: "Depends on #2 and #3"})

    result = box.run(4, 3, 2, 1)

    assert set(result.statuses.values()) == {"ready"}
    assert [started_with(github, n) for n in (1, 2, 3, 4)] == [set(), {1}, {1}, {1, 2, 3}]
    assert bases(github) == {"1": "main", "2": "feature/1-work", "3": "feature/1-work", "4": "feature/2-work"}
    assert "+++ b/seen-by-1" not in box.agent.prompt("qa", issue=2)


@pytest.mark.heavy
def test_a_dependent_does_not_wait_for_unrelated_issues(box, agent, issues):
    issues({1: "", 2: "Depends on #1", 3: ""})
    agent.script(
        {
            "3.spec": f"until [ -f {box.folder}/done ]; do sleep 0.05; done",
            "2.qa": f"{box.signal('done')}; approve",
        }
    )

    assert box.run(1, 2, 3).code == 0


@pytest.mark.heavy
def test_a_failed_dependency_blocks_only_its_dependents(box, agent, issues):
    issues({1: "", 2: "Depends on #1", 3: "Depends on #2", 4: ""})
    agent.script({"1.exec.1": "exit 1"})

    result = box.run(1, 2, 3, 4)

    assert (result.code, result.statuses) == (
        1,
        {"1": "failed", "2": "blocked", "3": "blocked", "4": "ready"},
    )
    assert {issue for issue, _ in agent.calls_by_issue} == {"1", "4"}
    assert len(box.git("worktree", "list").splitlines()) == 3
    assert set(box.run(1, 2, 3, 4).statuses.values()) == {"ready"}


@pytest.mark.heavy
def test_the_dependents_of_a_parked_issue_are_resumed_with_it(box, github, agent, issues):
    issues({1: "", 2: "Depends on #1"})
    agent.script({"1.spec.1": "echo 'Needs input: Why?'"})

    parked = box.run(1, 2)
    box.sequant("send", 1, "answer", "Because.")

    assert (parked.code, parked.statuses) == (75, {"1": "parked", "2": "parked"})
    assert box.sequant("resume").code == 0 and started_with(github, 2) == {1}


@pytest.mark.heavy
def test_dependencies_outside_the_command(box, github, issues):
    issues({1: "", 2: "Depends on #1", 3: "Depends on #1"})
    assert "waits for 1, which is not run yet" in box.run(2).issue["error"]["message"]

    box.run(1)
    box.run(2)
    github.merge(github.pull_for(1))
    box.run(3)

    assert bases(github) == {"1": "main", "2": "feature/1-work", "3": "main"}
    assert started_with(github, 2) == started_with(github, 3) == {1}


@pytest.mark.heavy
def test_a_plan_made_early_does_not_fix_where_a_dependent_starts(box, github, issues):
    issues({1: "", 2: "Depends on #1"})

    assert set(box.run(1, 2, "--phases", "spec").statuses.values()) == {"partial"}
    assert box.run(1, 2).code == 0 and started_with(github, 2) == {1}


def test_dependencies_that_conflict_cost_no_call(box, agent, issues):
    issues({1: "", 2: "", 3: "Depends on #1, #2"})
    agent.script(exec="echo $SEQUANT_ISSUE > same; commit")

    assert box.run(1, 2, 3).json["issues"][2]["error"]["code"] == "dependencies_conflict"
    assert ("3", "spec") not in agent.calls_by_issue


def test_a_cycle_is_refused_by_name(box, agent, issues):
    issues({1: "Depends on #3", 2: "Depends on #1", 3: "Depends on #2"})

    result = box.run(1, 2, 3)

    assert (result.code, agent.calls) == (2, []) and "1 -> 3 -> 2 -> 1" in result.err


def test_files_depend_on_files(box, agent):
    agent.script(exec=OWN_FILE)
    box.write({"todo/a.md": "# A", "todo/b.md": "# B\n\nDepends on [the first](a.md)."})

    assert box.run("todo/b.md", "todo/a.md").code == 0
    assert "seen-by-a" in box.git("show", "feature/b-b:seen-by-b")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("flag", "second_has", "second_targets"),
    [("--sequential", set(), "main"), ("--chain", {1}, "main"), ("--stacked", {1}, "feature/1-work")],
)
def test_issues_in_a_row_halt_at_the_first_failure(
    box, github, agent, issues, flag, second_has, second_targets
):
    issues(dict.fromkeys((1, 2, 3, 4), ""))
    agent.script({"3.spec": "exit 1"})

    result = box.run(1, 2, 3, 4, flag)

    assert list(result.statuses.values()) == ["ready", "ready", "failed", "blocked"]
    assert [issue for issue, _ in agent.calls_by_issue] == list("1112223")
    assert (started_with(github, 2), bases(github)["2"]) == (second_has, second_targets)


@pytest.mark.heavy
def test_batches_run_in_turn_whatever_becomes_of_the_first(box, agent, issues):
    issues(dict.fromkeys((1, 2, 3), ""))
    agent.script({"1.spec": "exit 1"})

    assert box.run("--batch", "1 2", "--batch", "3").statuses == {"1": "failed", "2": "ready", "3": "ready"}
    assert [issue for issue, _ in agent.calls_by_issue][-3:] == ["3"] * 3


def test_a_label_selects_open_issues_over_all_pages(box, github):
    for number in range(200, 330):
        github.add_issue(
            number, "Work", BODY, labels=["night shift"], state="closed" if number == 201 else "open"
        )

    assert len(box.run("--label", "night shift", "--dry-run").statuses) == 129


def test_many_issues_are_loaded_together(box, github, issues):
    issues(dict.fromkeys(range(1, 51), ""))

    assert len(box.run(*range(1, 51), "--dry-run").statuses) == 50
    assert len(github.requests) == 2, "One for the issues, and one for the rules on branch names."


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_fifty_issues_over_two_processes_with_faults_all_end_right(box, github, agent, issues):
    chance = random.Random(4)
    numbers = range(1, 51)
    needs = {n: chance.sample(range(1, n), chance.choice([0, 0, 1, 2])) if n > 6 else [] for n in numbers}
    issues({n: "\n".join(f"Depends on #{other}" for other in needs[n]) for n in numbers})
    hanging = {5, 21}
    agent.script({f"{n}.exec.1": reporting(error={"type": "rate_limit"}) for n in numbers if n % 4 == 0})
    agent.script({f"{n}.exec": "sleep 600" for n in hanging})
    box.configure(idleTimeout=8)
    requests = Counter()

    def falter(method, path):
        requests[method, path] += 1
        if requests[method, path] % 7 == 1 and path.endswith(("comments", "pulls", ADD_COMMENT)):
            raise Refusal(502, "Bad Gateway")

    github.after = falter
    expected = {}
    for n in numbers:
        is_free = all(expected[other] == "ready" for other in needs[n])
        expected[n] = "blocked" if not is_free else "failed" if n in hanging else "ready"

    processes = [box.start("run", "--json", "--quiet", *numbers[half::2]) for half in (0, 1)]
    statuses = {int(n): status for process in processes for n, status in finish(process).statuses.items()}

    ready = [n for n in numbers if expected[n] == "ready"]
    assert statuses == expected and set(expected.values()) == {"ready", "failed", "blocked"}
    assert len(github.pulls) == len(ready) and box.processes() == []
    assert all(set(needs[n]) <= started_with(github, n) for n in ready)
    assert set(Counter((c["issue"], c["body"][:20]) for c in github.comments).values()) == {1}
    assert {count for (_, phase), count in Counter(agent.calls_by_issue).items() if phase != "exec"} == {1}


@pytest.mark.heavy
def test_a_pull_request_that_holds_unready_work_is_a_draft(box, github, agent, issues):
    issues({1: "", 2: "", 3: "Depends on #1"})
    agent.script({"1.qa": "approve NEEDS_VERIFICATION"})

    assert box.run(1, 2, "--chain").statuses == {"1": "needs_review", "2": "needs_review"}
    assert github.pull_for(2)["draft"] and "holds work of 1" in github.pull_for(2)["body"]
    assert box.run(3).issue["status"] == "ready"


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["run", "ready"])
def test_a_later_command_keeps_what_the_branch_was_built_on(box, github, agent, issues, command):
    issues({1: "", 2: ""})
    agent.script({"2.qa.1": "exit 1"})
    box.run(1, 2, "--stacked")

    assert box.sequant(command, 2, "--json").issue["base"] == "main"
    assert github.pull_for(2)["base"]["ref"] == "feature/1-work"


@pytest.mark.heavy
@pytest.mark.parametrize("needs_it", [False, True])
def test_an_abandoned_dependency_is_dropped_or_else_reviewed(box, github, agent, issues, needs_it):
    issues({1: "", 2: "Depends on #1"})
    agent.script({"2.exec": f"echo mine >> {'seen-by-1' if needs_it else 'own'}; commit"})
    box.run(1, 2)
    github.pull_for(1)["state"] = github.issues[1]["state"] = "closed"

    assert box.sequant("follow-up", 2, "--json").issue["status"] == "ready"

    files = github.git("diff", "--name-only", "main", "feature/2-work")
    assert files == ("seen-by-1" if needs_it else "own")
    assert ("+calc.sh" in agent.prompt("qa", 2, issue=2)) == needs_it


def test_the_work_of_a_flow_that_nobody_reviewed_is_not_ready_to_carry(box, github, issues):
    flow = "from sequant import flow\n@flow\nasync def quick(run, env):\n    await env.run_phase('exec')\n"
    box.write({".sequant/flows/quick.py": flow})
    issues({1: "", 2: "Depends on #1"})
    box.run(1, "--flow", "quick")

    assert (box.run(2).issue["status"], github.pull["draft"]) == ("needs_review", True)


@pytest.mark.heavy
def test_unready_work_is_noticed_through_another_issue_and_after_it_was_mended(box, github, agent, issues):
    issues({1: "", 2: "Depends on #1", 3: ""})
    agent.script({"1.qa.1": "approve NEEDS_VERIFICATION"}, loop="touch mended; commit")

    assert list(box.run(1, 2, 3, "--chain").statuses.values()) == ["needs_review", "ready", "needs_review"]

    github.add_thread(github.pull_for(1), "Mend it")
    github.pull_for(2)["base"] = {"ref": "main"}
    assert box.sequant("follow-up", 1, 3, "--json").statuses == {"1": "ready", "3": "needs_review"}
    box.sequant("follow-up", 2)
    assert github.pull_for(2)["base"]["ref"] == "feature/1-work"


@pytest.mark.heavy
def test_one_abandoned_dependency_of_two_keeps_the_pull_request_a_draft(box, github, agent, issues):
    issues({1: "", 2: "", 3: "Depends on #1, #2"})
    agent.script({"2.qa": "approve NEEDS_VERIFICATION"})
    box.run(1, 2, 3)
    github.pull_for(2)["state"] = github.issues[2]["state"] = "closed"

    assert box.sequant("follow-up", 3, "--json").issue["status"] == "needs_review"
