"""Stores runs that today's Sequant was stopped in the middle of, for later releases to go on with.

Usage: python -m tests.compatibility.make_stopped VERSION
"""

import sys
import time

from tests.compatibility.make_store import STORES
from tests.compatibility.recording import HANG, pack, scratch_sandbox
from tests.daemon.daemons import Daemons
from tests.evaluation.histories import QUICKLY, costing, shell_history
from tests.fleet.machines import add_bare_remote
from tests.flows.test_users_flows import write_flow
from tests.support.github import ADD_COMMENT
from tests.support.sandbox import BODY, BREAK, CHECK, FIX, ISSUE, REJECT, reporting, wait_until

TINKER = "echo '# mended' >> calc.sh; commit Mend; echo I renamed it."
FLOWS = """
    import time

    def visit(name):
        log(name)
        if (FOLDER / f"fail-{name}").exists():
            (FOLDER / f"fail-{name}").unlink()
            raise ValueError(name)
        if (FOLDER / f"hang-{name}").exists():
            (FOLDER / "busy").touch()
            time.sleep(600)
        return name

    @flow
    async def between(run, env):
        said = await run.step("ask", lambda _: env.ask("First"))
        await run.step("a/file", lambda _: env.files.put("note", visit("file")))
        visit("between")
        return [said, env.files.text("note"), await run.step("after", lambda _: visit("after"))]

    @flow
    async def within(run, env):
        async def twice(work):
            return [await env.ask("First"), visit("within"), await env.ask("Second")]
        return await run.step("twice", twice)

    @flow
    async def retried(run, env):
        try:
            await run.step("caught", lambda _: int(visit("caught")))
        except ValueError:
            return await run.step("flaky", lambda _: visit("flaky"), tries=2)

    @flow
    async def failed(run, env):
        said = await run.step("ask", lambda _: env.ask("First"))
        return [said, await run.step("fails", lambda _: visit("fails")), run.attempt]

    @flow
    async def branches(run, env):
        async def quick(step):
            return await step("work", lambda _: visit("quick"))
        async def slow(step):
            said = await step("ask", lambda _: env.ask("First"))
            return [said, await step("work", lambda _: visit("slow"))]
        race = await run.step.first("race", {"won": lambda step: step("work", lambda _: visit("won"))})
        return [race, await run.step.all("both", {"z": quick, "a": slow})]

    @flow
    async def timed(run, env):
        await run.step("before", lambda _: visit("before"))
        await run.step.wait("pause", float(run.given["seconds"]))
        return await run.step("woken", lambda _: visit("woken"))

    @flow
    async def opener(run, env):
        await run.step("work", lambda _: visit("opener"))
        run.hand_over("closer")

    @flow
    async def closer(run, env):
        await run.step("work", lambda _: visit("closer"))
        return [run.event, await run.step("last", lambda _: visit("last"))]
"""


def set_up(box):
    """For the tests too, since a check's result is saved under its command."""
    hook = f'basename "$PWD" >> $SANDBOX/checked; if [ -e $SANDBOX/hang-check ]; then {HANG}; fi'
    box.configure(checks={"test": f"{hook}; {CHECK}"}, top={"profiles": {"closer": {"flow": "closer"}}})
    box.add_agent("other", options=box.agent.options)
    write_flow(box, FLOWS)


def kill(box, *args, at=None):
    """Kills the command once something hangs: an agent's script, or the check or the step named `at`."""
    (hang := box.folder / f"hang-{at}").touch()
    process = box.start(*args)
    wait_until(lambda: (box.folder / "busy").exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    time.sleep(2)  # For a branch beside the one that hangs to finish.
    process.kill()
    wait_until(lambda: not box.processes())
    (box.folder / "busy").unlink()
    hang.unlink()


def built_in(box):
    best_of, notes = ("--best-of", "command,other"), ("--testgen", "--security-review")
    second_hangs = f"case $PWD in *-other) {HANG};; esac"
    killed = {
        "in-spec": ({"spec": HANG}, ()),
        "in-exec": ({"exec": f"echo half > half.txt; {HANG}"}, ()),
        "in-tidying": ({"exec.1": f"{FIX}; commit; echo half > half.txt", "exec.2": HANG}, ()),
        "in-qa": ({"qa": f"echo scribble > calc.sh; {HANG}"}, ()),
        "in-loop": ({"exec": f"{BREAK}; commit", "loop": HANG}, ()),
        "rejected": ({"qa": REJECT, "loop": HANG}, ()),
        "in-second-qa": ({"qa.1": REJECT, "loop": TINKER, "qa.2": HANG}, ()),
        "best-in-exec": ({"exec": f"{second_hangs}; {FIX}; commit"}, best_of),
        "best-in-qa": ({"exec": f"{FIX}; pwd -P | cksum > own; commit", "qa.2": HANG}, best_of),
        "notes-in-testgen": ({"testgen": HANG}, notes),
        "notes-in-exec": ({"exec": HANG}, notes),
        "synced": ({"qa": HANG}, ("--sync",)),
    }
    others = ("in-checks", "tried-again", "theirs", "asking", "over-budget", "finished")
    box.commit({f"{name}.md": ISSUE for name in (*killed, *others)})
    add_bare_remote(box)
    box.agent.script(
        {"security-review": "echo Mind the overflow.", "testgen": "touch test.sh; commit; echo See test.sh."}
    )
    for name, (scripts, flags) in killed.items():
        box.agent.script({f"{name}.{call}": script for call, script in scripts.items()})
        kill(box, "run", f"{name}.md", *flags)
    kill(box, "run", "in-checks.md", at="check")

    box.agent.script({"tried-again.qa": REJECT, "tried-again.loop.2": HANG})
    assert box.run("tried-again.md").code == 1
    kill(box, "run", "tried-again.md")

    box.git("switch", "--quiet", "--create", "by-hand")
    box.commit({"calc.sh": "add() { echo $(($2 + $1)); }\n"}, "By hand")
    box.git("switch", "--quiet", "main")
    box.agent.script({"theirs.qa": REJECT, "theirs.loop": HANG})
    kill(box, "ready", "theirs.md", "--branch", "by-hand")

    used = reporting(usage={"m": {"inputTokens": 100, "outputTokens": 0}})
    box.agent.script(
        {"asking.spec": "echo 'NEEDS INPUT: Which sign?'", "over-budget.spec": f"echo Plan; {used}"}
    )
    assert box.run("asking.md").code == box.run("over-budget.md", "--budget-tokens", 100).code == 75
    assert box.run("finished.md").code == 0


def flows(box):
    hangs = {"between": "between", "within": "within", "branches": "slow", "opener": "last"}
    box.commit({f"{name}.md": ISSUE for name in (*hangs, "retried", "failed", "nap", "age")})
    add_bare_remote(box)
    box.agent.script(ask="echo Then")
    # The shortest wait that parks, and one that no test will see the end of.
    for name, seconds in {"nap": 32, "age": 3e9}.items():
        assert box.run(f"{name}.md", "--flow", "timed", "--set", f"seconds={seconds}").code == 75
    for name, step in hangs.items():
        kill(box, "run", f"{name}.md", "--flow", name, at=step)
    box.write({"fail-flaky": "", "fail-fails": ""}, box.folder)
    kill(box, "run", "retried.md", "--flow", "retried", at="flaky")
    assert box.run("failed.md", "--flow", "failed").code == 1


def on_github(box):
    github = box.on_github()

    def kill_at(hook, path, *args):
        def hang(method, requested):
            if method == "POST" and requested.endswith(path):
                (box.folder / "busy").touch()
                time.sleep(3600)

        setattr(github, hook, hang)
        kill(box, *args)
        setattr(github, hook, lambda method, path: None)

    for number in (13, 14, 15, 16):
        github.add_issue(number, "More", BODY)
    kill_at("after", ADD_COMMENT, "run", 12)
    kill_at("before", "/pulls", "run", 13)
    kill_at("after", "/pulls", "run", 14)
    box.agent.script({"loop": TINKER, "15.qa.2": HANG})
    assert box.run(15, 16).code == 0
    for number in (15, 16):
        github.add_thread(github.pull_for(number), "Rename this.")
    kill(box, "follow-up", 15)
    kill_at("after", "/comments", "follow-up", 16)


def daemon(box):
    github = box.on_github()
    daemons = Daemons(box)
    box.agent.script({"13.qa": HANG})
    daemons.once()
    github.add_thread(github.pull, "Rename this.")
    daemons.once()
    daemons.add_issue(13)
    kill(box, "daemon", "--once")


def evaluation(box):
    shell_history(box)
    box.add_agent("idle")
    box.sequant("eval", "tasks")
    box.agent.script({"exec.1": costing(0.5), "exec.2": costing(0.25, "touch note; commit")})
    assert box.sequant("eval", "run", "--agents", "other,idle", "--concurrency", 1, *QUICKLY).code == 0
    return {"report": box.sequant("eval", "report", "--json").json}


if __name__ == "__main__":
    for make in (built_in, flows, on_github, daemon, evaluation):
        with scratch_sandbox() as sandbox:
            set_up(sandbox)
            notes = make(sandbox) or {}
            status = sandbox.sequant("status", "--json").json["issues"]
            pack(sandbox, STORES / sys.argv[1] / f"stopped/{make.__name__}.tar.xz", status=status, **notes)
