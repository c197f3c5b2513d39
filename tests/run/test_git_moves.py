"""Git moves under a run, and what is pushed is still the branch's own commits and nothing else."""

import json
import subprocess

import pytest

from tests.fleet.machines import add_bare_remote, run_refs
from tests.support.sandbox import BODY, BRANCH, BREAK, CHECK, FIX, REJECT, SEQUANT, wait_until

DELETE = f"git update-ref -d refs/heads/{BRANCH}"


def subjects(github):
    return github.git("log", "--format=%s", f"main..{BRANCH}").split("\n")


def take_one_off_main(github):
    return f"git -C {github.remotes}/acme/calc.git branch -f main main~"


@pytest.mark.parametrize(("phase", "reviews"), [("exec", 1), ("qa", 2)])
def test_a_commit_that_is_taken_off_the_base_does_not_come_back(box, github, agent, phase, reviews):
    box.push_as_someone_else("main", {"secret.txt": "x"})
    agent.script({f"{phase}.1": f"{take_one_off_main(github)}; . {agent.folder}/{phase}"})

    record = box.run(12).issue

    assert (record["status"], github.pull["draft"], subjects(github)) == ("ready", False, ["Fix"])
    assert record["head"] == github.head_of(github.pull) and "force-pushed" in github.pull["body"]
    assert agent.calls == ["spec", "exec", *["qa"] * reviews]


@pytest.mark.heavy
def test_nor_does_one_that_is_taken_off_the_branch_below_in_a_stack(box, github, agent):
    github.add_issue(14, "More", f"Depends on #12\n\n{BODY}")
    rewind = f"git -C {github.remotes}/acme/calc.git branch -f {BRANCH} {BRANCH}~"
    agent.script({"12.exec": f"{FIX}; commit Fix; touch secret; commit Oops"})
    agent.script({"14.exec": "touch more; commit More", "14.qa.1": f"{rewind}; approve"})

    assert box.run(12, 14).statuses["14"] == "ready"
    assert github.git("log", "--format=%s", "main..feature/14-more").split() == ["More", "Fix"]


@pytest.mark.heavy
def test_work_that_cannot_leave_the_old_base_is_not_pushed(box, github, agent):
    box.push_as_someone_else("main", {"calc.sh": "add() { expr $1 - $2; }\n"})
    agent.script({"qa.1": f"{take_one_off_main(github)}; approve"})

    record = box.run(12).issue
    assert (record["error"]["code"], github.git("branch")) == ("base_rewritten", "* main")

    by_hand = f"{record['error']['hint'].partition(': ')[2]} -X theirs"
    subprocess.run(by_hand, shell=True, env=box.env, check=True)
    assert (box.run(12).issue["status"], subjects(github)) == ("ready", ["Fix"])


@pytest.mark.heavy
@pytest.mark.parametrize(
    "script",
    [f"touch a; commit First; {DELETE}; {FIX}; commit Second", f"touch a; commit First; {FIX}; {DELETE}"],
)
def test_a_deleted_branch_is_put_back_with_its_work(box, github, agent, script):
    agent.script({"exec.2": "commit Second"}, exec=script)

    assert (box.run(12).issue["status"], subjects(github)) == ("ready", ["Second", "First"])
    assert github.git("diff", "--name-only", f"main...{BRANCH}").split() == ["a", "calc.sh"]


def test_a_branch_that_is_deleted_between_runs_is_put_back(box, github, agent, sandboxed):
    if sandboxed:
        box.confine()
    agent.script({"qa.1": "exit 1"})
    box.configure(retry=False)
    head = box.run(12).issue["head"]
    box.git("update-ref", "-d", f"refs/heads/{BRANCH}")

    record = box.run(12).issue

    assert (record["status"], record["head"], agent.calls.count("exec")) == ("ready", head, 1)


@pytest.mark.heavy
def test_a_disk_that_fills_during_the_checkout_is_named(box, agent):
    box.commit({"large.txt": "x" * 3_000_000})
    small = box.folder / "worktrees"
    small.mkdir()
    run = f"{SEQUANT} run bug.md --json"
    script = (
        f"mount -t tmpfs -o size=1m none {small}; {run} > ../first; "
        f"mount -o remount,size=9m {small}; {run} > ../second"
    )
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run(f"{' '.join(unshare)} true", shell=True, capture_output=True).returncode:
        pytest.skip("unavailable: no mount namespace in which to fill a small disk")

    subprocess.run([*unshare, "sh", "-c", script], cwd=box.root, env=box.env, check=True)

    first, second = (json.loads((box.folder / name).read_text())["issues"][0] for name in ("first", "second"))
    assert (first["error"]["code"], second["status"]) == ("disk_full", "ready")


def test_the_copy_of_the_base_that_a_kill_left_is_removed(box, agent):
    box.configure(checks={"test": f"case $PWD in *.base) {box.signal('busy')}; sleep 600;; esac; {CHECK}"})
    agent.script(exec=f"{BREAK}; commit")
    process = box.start("run", "bug.md")
    box.wait_for("busy")
    process.kill()
    wait_until(lambda: not box.processes())
    worktree = box.folder / "worktrees/calc/bug-add-subtracts"
    box.commit({"calc.sh": "add() { echo $(($1 + $2)); }\n"}, cwd=worktree)

    assert box.run("bug.md").issue["status"] == "ready"
    assert ".base" not in box.git("worktree", "list") and not worktree.with_suffix(".base").exists()


def test_an_adopted_branch_is_not_synced(box, agent):
    add_bare_remote(box)
    box.git("switch", "--quiet", "--create", "my-fix")
    box.commit({"calc.sh": "add() { echo $(($1 + $2)); }\n"})
    box.git("switch", "--quiet", "main")
    agent.script(qa=REJECT)
    assert box.sequant("ready", "bug.md", "--branch", "my-fix").code == 1

    result = box.run("bug.md", "--sync")

    assert (result.code, result.json["error"]["code"], run_refs(box)) == (2, "sync_refused", [])
    assert "my-fix" in result.json["error"]["message"]
