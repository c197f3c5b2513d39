"""What is said on the issue reaches an agent or is named, and what is done to it is heeded in time."""

import pytest

from tests.flows.test_users_flows import write_flow
from tests.support.github import ADD_COMMENT, Refusal
from tests.support.sandbox import BODY, BRANCH, FIX, finish


def notices(record, code):
    return " ".join(notice["message"] for notice in record["notices"] if notice["code"] == code)


def during(box, phase, *args, issue=12):
    """Starts a run and returns while that phase is at work, with a function that lets it finish."""
    then = {"spec": "echo Plan", "exec": f"{FIX}; commit", "qa": "approve"}[phase]
    wait = f"{box.signal('busy')}; until [ -e $SANDBOX/go ]; do sleep 0.05; done"
    box.agent.script({f"{issue}.{phase}.1": f"{wait}; {then}"})
    process = box.start("run", "--json", *(args or [issue]))
    box.wait_for("busy")

    def go_on():
        (box.folder / "go").touch()
        return finish(process)

    go_on.kill = lambda: (process.kill(), process.wait())
    return go_on


def test_only_what_a_reader_sees_of_trusted_words_is_passed_on_and_the_rest_is_named(box, github, agent):
    box.configure(top={"trust": {"bots": ["helper"], "logins": ["friend"]}})
    github.issues[12]["body"] = (
        f"<!-- UNSEEN -->\n{BODY}- [ ] `<!-- IN A SPAN -->` stays<!-- UNSEEN -->\n<!--\n- [ ] UNSEEN\n-->\n\n"
        "[//]: # (UNSEEN)\n\n```html\n<!-- IN A FENCE -->\n```\n"
    )
    github.add_comment(12, "UNSEEN", author="reader", association="MEMBER")
    github.add_comment(12, "UNSEEN", author="linter[bot]", association="NONE")
    github.add_comment(12, "UNSEEN")["isMinimized"] = True
    github.add_comment(12, "BY A WRITER <!-- UNSEEN -->", association="NONE")
    github.add_comment(12, "BY A BOT", author="helper[bot]", association="NONE")
    github.add_comment(12, "BY A FRIEND", author="friend", association="NONE")

    record = box.run(12).issue

    for prompt in map(agent.prompt, agent.calls):
        assert "UNSEEN" not in prompt and "<!-- IN A FENCE -->" in prompt
        assert all(f"BY A {who}" in prompt for who in ("WRITER", "BOT", "FRIEND"))
    assert [it["text"] for it in record["criteria"]][2:] == ["`<!-- IN A SPAN -->` stays"]
    left_out = notices(record, "comment_left_out")
    assert all(word in left_out for word in ("reader wrote", "linter[bot]", "it is hidden", "HTML comment"))
    assert notices(record, "hidden_text") and not notices(record, "comment_unread")


def test_a_comment_during_a_call_reaches_the_next_and_a_hidden_one_stops_counting(box, github, agent):
    outdated = github.add_comment(12, "OUTDATED")
    go_on = during(box, "spec")
    outdated["isMinimized"] = True
    github.add_comment(12, "NEW WORDS")

    assert not notices(go_on().issue, "comment_unread") and "OUTDATED" in agent.prompt("spec")
    assert "NEW WORDS" in agent.prompt("exec") and "OUTDATED" not in agent.prompt("exec")


@pytest.mark.heavy
def test_comments_by_people_and_bots_outlast_a_kill(box, github, agent):
    box.configure(top={"trust": {"bots": ["helper"]}})
    go_on = during(box, "exec")
    github.add_comment(12, "BEFORE THE KILL", author="helper[bot]", association="NONE")
    github.add_comment(12, "UNSEEN", author="stranger", association="NONE")
    go_on.kill()
    github.add_comment(12, "AFTER THE KILL")

    record = box.sequant("resume", "--json").issue

    prompt = agent.prompt("exec", 2)
    assert "BEFORE THE KILL" in prompt and "AFTER THE KILL" in prompt and "UNSEEN" not in prompt
    assert record["status"] == "ready" and "stranger" in notices(record, "comment_left_out")


@pytest.mark.heavy
def test_a_comment_that_is_too_late_is_said_aloud_until_an_agent_has_had_it(box, github, agent):
    go_on = during(box, "qa")
    github.add_comment(12, "TOO LATE")

    record = go_on().issue

    assert record["status"] == "ready" and "TOO LATE" in notices(record, "comment_unread")
    github.add_comment(12, "LATER STILL")
    assert "TOO LATE; LATER STILL" in box.run(12).err
    box.sequant("prompt", 12, "See the latest comments")
    assert not notices(box.run(12).issue, "comment_unread") and "LATER STILL" in agent.prompt("loop")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("phase", "change", "code"),
    [
        ("spec", {"state": "closed"}, "closed_issue"),
        ("qa", {"state": "closed"}, "closed_issue"),
        ("spec", {"labels": []}, "label_removed"),
        ("exec", {"labels": []}, "label_removed"),
        ("spec", {"html_url": "https://github.com/acme/other/issues/1"}, "unknown_issue"),
        ("exec", {"html_url": "https://github.com/acme/other/issues/1"}, "unknown_issue"),
        ("spec", {"body": f"{BODY}- [ ] add 1 1 prints 2\n"}, "issue_edited"),
    ],
)
def test_a_run_that_is_called_off_pays_and_writes_no_more(box, github, agent, phase, change, code):
    go_on, before = during(box, phase, "--label", "bug"), dict(github.issues[12])
    github.issues[12].update(change)

    record = go_on().issue

    assert (record["status"], record["error"]["code"], agent.calls[-1]) == ("aborted", code, phase)
    assert not github.pulls and BRANCH not in github.git("branch")
    if code != "issue_edited":
        github.issues[12] = before
    assert box.run(12).issue["status"] == "ready" and agent.calls.count("exec") == 1


def test_the_reply_to_a_comment_is_no_look_at_the_issue_once_time_has_passed(box, github, agent):
    dawdling = """
        @flow
        async def dawdling(run, env):
            await run.step("tell", lambda _: env.comment("Starting."))
            await asyncio.sleep(5.5)
            await run.step("ask", lambda _: env.ask("What now?"))
    """
    write_flow(box, dawdling)
    github.after = lambda _, path: path == ADD_COMMENT and github.issues[12].update(state="closed")

    record = box.run(12, "--flow", "dawdling").issue

    assert (record["error"]["code"], agent.calls, len(github.comments)) == ("closed_issue", [], 1)


def test_a_comment_that_graphql_fails_on_is_posted_once_whether_or_not_it_landed(box, github, agent):
    def falter(query, variables):
        if agent.calls == ["spec"]:
            github.add_comment(12, variables["body"], author=github.login)
        return {"errors": [{"message": "API rate limit exceeded for user ID 1."}]}

    github.add_comment_by_graphql = falter

    result = box.run(12)

    assert result.issue["status"] == "ready" and "rate limit" not in result.err
    assert [it["body"].split()[1] for it in github.comments] == ["sequant:plan", "sequant:review"]


def test_an_issue_that_is_closed_while_it_queues_costs_nothing(box, github, agent):
    github.add_issue(14, "Second", BODY)
    go_on = during(box, "exec", 12, 14, "--concurrency", 1)
    github.issues[14]["state"] = "closed"

    assert go_on().statuses == {"12": "ready", "14": "aborted"} and len(agent.calls) == 3


def test_an_edit_that_the_work_has_not_followed_makes_a_draft_and_a_ticked_box_does_not(box, github, agent):
    go_on = during(box, "exec")
    github.issues[12]["body"] = f"Keep the old name too.\n\n{BODY}"

    record = go_on().issue

    assert (record["status"], github.pull["draft"]) == ("needs_review", True)
    assert "edited" in record["doubts"][0] and "sequant run 12" in notices(record, "issue_edited")
    agent.script(exec="touch alias; commit")
    github.after = lambda *_: github.issues[12].update(body=github.issues[12]["body"].replace("[ ]", "[x]"))
    record = box.run(12).issue
    assert (record["status"], record["notices"]) == ("ready", []) and "old name" in agent.prompt("qa", 2)


def test_a_look_that_fails_holds_up_no_agent(box, github, agent):
    def down(method, path):
        if path.endswith("/issues/12") and agent.calls in (["spec"], ["spec", "exec"]):
            raise Refusal(502, "Bad Gateway")

    github.before = down

    result = box.run(12)

    assert result.issue["status"] == "ready" and "without a new look at the issue" in result.err


def test_githubs_own_relation_blocks_and_costs_only_a_blocked_issue_a_request(box, github, agent):
    github.add_issue(2, "First", BODY)
    github.add_issue(3, "Done", BODY, state="closed")
    github.block(12, by=[2, 3])
    agent.script({"2.spec": "exit 1"})

    assert box.run(12, 2).statuses == {"2": "failed", "12": "blocked"}
    assert agent.calls_by_issue == [("2", "spec")]
    assert [path for _, path in github.requests if "blocked_by" in path] == [
        "/repos/acme/calc/issues/12/dependencies/blocked_by"
    ]
