import os
import signal
import subprocess
from pathlib import Path

import pexpect
import psutil
import pytest

from tests.support.sandbox import FIX, ISSUE, SEQUANT, finish, wait_until

# One child that ignores SIGTERM, one in its own session, and one that also sheds its environment.
UNRULY = """
    (trap '' TERM INT HUP; exec sleep 601) &
    (setsid sleep 602 &)
    (env -i SANDBOX="$SANDBOX" setsid sleep 603 &)
"""


@pytest.fixture
def stuck_in_exec(box, agent):
    agent.script({"exec.1": f"echo half > half.txt\n{UNRULY}\n{box.signal('busy')}; sleep 600"})
    agent.script({"exec.2": f"test -f half.txt && {FIX} && commit"})


def goes_on_from_exec(box, command):
    wait_until(lambda: not box.processes())
    assert box.sequant("status", "--json").issue["status"] == "interrupted"
    assert box.sequant(*command, "--json").issue["status"] == "ready"
    assert box.agent.calls == ["spec", "exec", "exec", "qa"]
    assert "cut short" in box.agent.prompt("exec", 2)


@pytest.mark.heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_the_phases_processes_and_no_others(box, github, stuck_in_exec, number):
    bystander = subprocess.Popen(["sleep", "600"])
    process = box.start("run", 12)
    box.wait_for("busy")

    process.send_signal(number)

    assert finish(process).code == (-9 if number == signal.SIGKILL else 128 + number)
    goes_on_from_exec(box, ["resume"] if number % 2 else ["run", 12])
    assert (len(github.comments), len(github.pulls), bystander.poll()) == (2, 1, None)
    bystander.kill()
    bystander.wait()


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["ctrl-c", "close"])
def test_at_a_terminal(box, stuck_in_exec, how):
    terminal = pexpect.spawn(SEQUANT, ["run", "bug.md"], cwd=box.root, env=box.env | {"TERM": "xterm"})
    box.wait_for("busy")

    if how == "ctrl-c":
        terminal.sendintr()
        terminal.expect("sequant resume bug")
        terminal.expect(pexpect.EOF)
    else:
        terminal.ptyproc.fileobj.close()

    assert terminal.wait() == (130 if how == "ctrl-c" else 129)
    goes_on_from_exec(box, ["resume"])


@pytest.mark.heavy
def test_the_next_run_ends_the_old_processes_if_the_guard_was_killed_too(box, stuck_in_exec):
    process = box.start("run", "bug.md", stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    box.wait_for("busy")
    (guard,) = (
        child for child in psutil.Process(process.pid).children() if "read -r" in str(child.cmdline())
    )
    guard.kill()
    process.kill()
    process.wait()
    assert box.processes()

    assert box.run("bug.md").issue["status"] == "ready" and box.processes() == []


def test_a_timeout_ends_the_whole_tree_and_keeps_the_work(box, stuck_in_exec):
    result = box.run("bug.md", "--timeout", 2)

    assert (result.code, result.issue["error"]["code"], box.processes()) == (1, "timeout", [])
    assert (Path(result.issue["worktree"]) / "half.txt").exists() and box.agent.calls == ["spec", "exec"]


def test_a_reviewer_that_goes_silent_has_not_passed_it(box, agent):
    box.configure(idleTimeout=2)
    agent.script({"qa.1": "approve; sleep 600"})

    assert box.run("bug.md").issue["error"]["code"] == "stalled"
    assert box.run("bug.md").issue["status"] == "ready" and agent.calls == ["spec", "exec", "qa", "qa"]


def test_a_child_that_holds_stdout_and_an_open_stdin_hold_nothing_up(box, agent):
    agent.script(qa=f"approve\n{UNRULY}")
    reading, writing = os.pipe()

    assert box.run("bug.md", stdin=reading).issue["status"] == "ready" and box.processes() == []
    os.close(reading)
    os.close(writing)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "mess",
    [
        'touch "$(git rev-parse --git-dir)/index.lock"',
        "git rebase --quiet --exec false --force-rebase HEAD~ 2>/dev/null",
    ],
)
def test_what_a_killed_git_left_is_cleared_up(box, agent, mess):
    agent.script({"exec.1": f"{FIX}; commit; {mess}; {box.signal('busy')}; sleep 600", "exec.2": ":"})
    process = box.start("run", "bug.md")
    box.wait_for("busy")
    process.kill()
    process.wait()

    assert box.run("bug.md").issue["status"] == "ready"


def test_a_persons_own_half_done_rebase_is_left_alone(box, sandboxed):
    if sandboxed:
        box.confine()
    worktree = box.run("bug.md", "--phases", "exec").issue["worktree"]
    subprocess.run(["git", "rebase", "--exec", "false", "-f", "HEAD~"], cwd=worktree, env=box.env)

    assert box.run("bug.md").issue["error"]["code"] == "unfinished_git"
    box.git("rebase", "--continue", cwd=worktree)


@pytest.mark.heavy
def test_a_commit_added_during_a_stop_is_kept_and_checked(box, github, agent):
    box.configure(checks={"test": f"git rev-parse HEAD >> {box.folder}/checked"})
    agent.script({"qa.1": f"{box.signal('busy')}; sleep 600"})
    process = box.start("run", 12, "--json")
    box.wait_for("busy")
    process.terminate()
    theirs = box.commit({"theirs.txt": "x"}, cwd=finish(process).issue["worktree"])

    assert box.sequant("resume", "--json").issue["status"] == "ready"
    assert github.head_of(github.pull) == theirs and theirs in (box.folder / "checked").read_text()
    assert agent.calls == ["spec", "exec", "qa", "qa"]


@pytest.mark.heavy
def test_resume_keeps_the_flags_the_text_and_the_issues_that_were_still_queued(box, github, agent):
    github.add_issue(14, "Second", ISSUE)
    agent.script({"12.spec.1": f"{box.signal('busy')}; sleep 600"})
    process = box.start("run", 12, 14, "--no-pr", "--concurrency", 1)
    box.wait_for("busy")
    process.kill()
    process.wait()
    github.issues[12]["body"] = "Edited overnight."

    assert box.sequant("resume", "--json").statuses == {"12": "ready", "14": "ready"}
    assert github.pulls == {} and "overnight" not in agent.prompt("exec", issue=12)


def test_resume_spends_nothing_on_an_issue_that_was_closed(box, github, agent):
    agent.script(spec="echo 'Needs input: Why?'")
    box.run(12)
    github.issues[12].update(state="closed", body="Never mind.")

    assert box.sequant("resume", "--json").issue["status"] == "aborted" and agent.calls == ["spec"]


@pytest.mark.heavy
def test_abort_stops_one_issue_and_the_others_go_on(box, agent):
    box.write({"other.md": ISSUE})
    agent.script({"bug.exec.1": f"echo half > half.txt; {box.signal('busy')}; sleep 600"})
    process = box.start("run", "bug.md", "other.md", "--json")
    box.wait_for("busy")

    assert box.sequant("abort", "bug").code == 0

    result = finish(process)
    assert (result.code, result.statuses) == (1, {"bug": "aborted", "other": "ready"})
    assert box.sequant("resume", "--json").json == {"issues": []}
    assert box.sequant("abort", "other").code == 2
    assert box.run("bug.md").issue["status"] == "ready" and "half.txt" in agent.prompt("qa", issue="bug")


@pytest.mark.heavy
def test_a_damaged_store_says_how_to_go_on_from_the_branches(box, agent):
    built = box.run("bug.md", "--phases", "exec").issue
    agent.script(exec="echo It is done already.")
    (box.root / ".git/sequant/state.db").write_bytes(b"not a database" * 400)

    for command in (["status"], ["resume"], ["run", "bug.md"]):
        result = box.sequant(*command, "--json")
        assert (result.code, result.json["error"]["code"]) == (2, "store_damaged")
    subprocess.run(result.json["error"]["hint"].rpartition(": ")[2], shell=True, cwd=box.root, check=True)

    record = box.run("bug.md").issue
    assert (record["status"], record["head"], record["worktree"]) == (
        "ready",
        built["head"],
        built["worktree"],
    )


@pytest.mark.heavy
def test_a_full_disk_is_named_and_the_run_goes_on_afterwards(box, agent):
    state = box.root / ".git/sequant"
    state.mkdir()
    agent.script({"qa.1": f"cat /dev/zero > {state}/filler 2>/dev/null; approve"})
    run = f"{SEQUANT} run bug.md --json"
    mount = f"mount -t tmpfs -o size=2m none {state} || exit 1"
    script = f"{mount}; {run} > ../first; rm {state}/filler; {run} > ../second"
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run(f"{' '.join(unshare)} true", shell=True, capture_output=True).returncode:
        pytest.skip("unavailable: no mount namespace in which to fill a small disk")

    subprocess.run([*unshare, "sh", "-c", script], cwd=box.root, env=box.env, check=True)

    assert '"code": "disk_full"' in (box.folder / "first").read_text()
    assert '"status": "ready"' in (box.folder / "second").read_text()
    assert agent.calls.count("exec") == 1


@pytest.mark.heavy
def test_a_stop_in_the_queue_does_not_bring_back_an_old_pass(box, github, agent):
    mine = box.commit({"more.txt": "x"}, "Mine", cwd=box.run(12).issue["worktree"])
    github.add_issue(11, "Slow", ISSUE)
    agent.script({"11.spec": f"{box.signal('in')}; sleep 60", "12.qa.2": "approve NEEDS_VERIFICATION"})
    process = box.start("run", 11, 12, "--concurrency", 1)
    box.wait_for("in")
    process.send_signal(signal.SIGINT)
    finish(process)

    assert (box.run(12).issue["status"], github.head_of(github.pull)) == ("needs_review", mine)


def test_what_a_killed_reader_committed_is_set_aside(box, agent):
    agent.script({"spec.1": f"touch by-reader; commit; {box.signal('in')}; sleep 60"})
    process = box.start("run", "bug.md")
    box.wait_for("in")
    process.kill()
    process.communicate()

    assert box.git("diff", "--name-only", "main", box.run("bug.md").issue["head"]) == "calc.sh"
