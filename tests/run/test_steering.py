"""What a person tells a run reaches an agent, and what an agent asks reaches a person."""

from pathlib import Path

import pytest

from tests.fleet.machines import add_bare_remote, clone
from tests.flows.test_users_flows import write_flow
from tests.support.sandbox import BRANCH, FIX, REJECT, finish

WORD = "Also leave a note."
HEEDS = "grep -q 'leave a note' $PROMPT && touch note && commit Note; echo Done"


def held(box, then):
    return f"{box.signal('busy')}; until [ -e $SANDBOX/go ]; do sleep 0.05; done; {then}"


def while_held(box, *command):
    run = box.start("run", "bug.md", "--json")
    box.wait_for("busy")
    assert box.sequant(*command).code == 0
    (box.folder / "go").touch()
    return finish(run).issue


def files(box, record):
    return box.git("diff", "--name-only", f"main...{record['branch']}").split()


@pytest.mark.parametrize(
    "way", [["prompt", "bug"], ["send", "bug", "note"], ["send", "bug", "answer"]], ids=" ".join
)
def test_text_sent_during_spec_reaches_every_later_call(box, agent, way):
    agent.script(spec=held(box, "echo Plan"))

    record = while_held(box, *way, WORD)

    assert (record["status"], agent.calls) == ("ready", ["spec", "exec", "qa"])
    assert WORD in agent.prompt("exec") and WORD in agent.prompt("qa")
    report = Path(record["report"]).read_text()
    assert "A person steered the agents with 1 prompt" in report and WORD not in report


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("phase", "then", "calls"),
    [("exec.1", f"{FIX}; commit", ["loop", "qa"]), ("qa.1", "approve", ["qa", "loop", "qa"])],
)
def test_a_run_does_not_end_before_a_builder_has_heeded_a_prompt(box, agent, phase, then, calls):
    agent.script({phase: held(box, then)}, loop=HEEDS)

    record = while_held(box, "prompt", "bug", WORD)

    assert (record["status"], agent.calls[2:], files(box, record)) == ("ready", calls, ["calc.sh", "note"])


def test_a_prompt_outlasts_a_kill(box, agent):
    agent.script({"qa.1": held(box, "approve")}, loop=HEEDS)
    run = box.start("run", "bug.md")
    box.wait_for("busy")
    box.sequant("prompt", "bug", WORD)
    run.kill()
    run.wait()

    record = box.sequant("resume", "--json").issue

    assert (record["status"], files(box, record)) == ("ready", ["calc.sh", "note"])
    assert agent.calls == ["spec", "exec", "qa", "loop", "qa"]


def test_now_interrupts_the_call_which_goes_on_with_its_work(box, agent):
    agent.script({"exec.1": f"{FIX}; {box.signal('busy')}; sleep 600", "exec.2": HEEDS})

    record = while_held(box, "prompt", "bug", WORD, "--now")

    assert (record["status"], files(box, record)) == ("ready", ["calc.sh", "note"])
    assert agent.calls == ["spec", "exec", "exec", "qa"] and "Work so far" in agent.prompt("exec", 2)


@pytest.mark.heavy
def test_the_next_run_takes_up_a_prompt_to_an_ended_one_once_and_has_it_reviewed(box, github, agent):
    box.run(12)
    assert "sequant run 12" in box.sequant("prompt", 12, WORD).out

    record = box.run(12).issue

    assert (record["status"], record["branch"], len(github.pulls)) == ("ready", BRANCH, 1)
    assert agent.calls[3:] == ["loop", "qa"] and WORD in agent.prompt("qa", 2)
    assert "skipped" in box.run(12).err


def test_a_flow_that_calls_no_more_agents_says_that_a_prompt_went_unread(box):
    write_flow(
        box,
        """
        @flow
        async def idle(run, env):
            return await run.step.wait_for("note")
        """,
    )
    box.run("bug.md", "--flow", "idle")
    box.sequant("prompt", "bug", WORD)
    box.sequant("send", "bug", "note", "for the flow")

    record = box.sequant("resume", "--json").issue

    ((code, message),) = (notice.values() for notice in record["notices"])
    assert (record["answer"], code) == ("for the flow", "prompt_unread") and message.endswith(WORD)


def test_a_plan_waits_for_approval_and_a_prompt_has_it_made_again(box, agent):
    agent.script({"spec.1": "echo FIRST PLAN", "spec.2": "echo SECOND PLAN"})
    parked = box.sequant("run", "bug.md", "--approve-plan")
    assert parked.code == 75 and "FIRST PLAN" in parked.out and "sequant approve bug" in parked.out
    assert box.sequant("resume", "--json").issue["error"]["code"] == "needs_approval"

    box.sequant("approve", "bug")
    box.sequant("prompt", "bug", WORD)
    assert "SECOND PLAN" in box.sequant("resume", "--json").issue["error"]["message"]
    box.sequant("approve", "bug")

    assert box.sequant("resume", "--json").issue["status"] == "ready"
    assert agent.calls == ["spec", "spec", "exec", "qa"] and "SECOND PLAN" in agent.prompt("exec")
    assert box.sequant("approve", "bug").code == 2


@pytest.mark.heavy
def test_an_approval_reaches_the_machine_that_resumes_a_synced_run(box, agent):
    add_bare_remote(box)
    box.run("bug.md", "--approve-plan", "--sync")
    box.sequant("approve", "bug")

    record = box.sequant("resume", "--sync", "--json", cwd=clone(box, "elsewhere")).issue

    assert (record["status"], agent.calls) == ("ready", ["spec", "exec", "qa"])


@pytest.mark.heavy
@pytest.mark.parametrize("phase", ["exec", "qa"])
def test_any_phase_may_ask_and_goes_on_with_a_reply_on_the_issue(box, github, agent, phase):
    agent.script({f"{phase}.1": "echo 'Needs input: Whole numbers only?'"})
    parked = box.run(12)
    assert (parked.code, parked.issue["error"]["code"]) == (75, "needs_input")
    assert "Whole numbers only?" in github.comments[-1]["body"]
    assert box.sequant("resume").code == 75 and agent.calls.count(phase) == 1

    github.add_comment(12, "Yes, whole ones.", author="reporter", association="NONE")

    assert box.sequant("resume", "--json").issue["status"] == "ready"
    assert agent.calls.count(phase) == 2 and "Yes, whole ones." in agent.prompt(phase, 2)


@pytest.mark.heavy
def test_already_done_pays_for_no_exec_and_a_prompt_can_overrule_it(box, github, agent):
    agent.script({"spec.1": "echo 'Already done: calc.sh:1 adds.'"})

    record = box.run(12).issue

    assert (record["status"], record["pr"], agent.calls) == ("needs_review", None, ["spec"])
    assert "calc.sh:1 adds." in record["doubts"][0] and "calc.sh:1 adds." in github.comments[-1]["body"]
    assert "skipped" in box.run(12).err
    box.sequant("prompt", 12, "It subtracts.")
    assert (box.run(12).issue["status"], agent.calls) == ("ready", ["spec", "spec", "exec", "qa"])


def test_a_disputed_rejection_is_a_draft_and_no_failure(box, github, agent):
    agent.script(qa=REJECT, loop="echo 'Disputed: add 2 3 prints 5; I ran it.'")

    record = box.run(12).issue

    assert (record["status"], github.pull["draft"]) == ("needs_review", True)
    assert agent.calls == ["spec", "exec", "qa", "loop"] and "disputes" in record["doubts"][0]
