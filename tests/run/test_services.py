"""`run.services`, with small shell servers and with a real PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.sandbox import BREAK, CHECK, FIX, ISSUE, wait_until

SERVES_THE_SUM = {
    "start": ". ./calc.sh && add 2 3 > served && exec sleep 600",
    "ready": "test -s served",
    "stop": "rm served",
}


def test_a_service_serves_each_commits_own_code_and_leaves_nothing_in_the_branch(box, agent):
    box.configure(services={"sum": SERVES_THE_SUM}, checks={"test": "grep -x 5 served"})
    agent.script(spec="echo It gives $(cat served)")

    record = box.run("bug.md").issue

    assert (record["status"], agent.calls) == ("ready", ["spec", "exec", "qa"])
    assert "It gives -1" in agent.prompt("exec") and box.processes() == []
    assert box.git("diff", "--name-only", f"main...{record['branch']}") == "calc.sh"


@pytest.mark.parametrize(
    ("start", "said"),
    [("echo cannot bind; sleep 600", "was not ready after"), ("echo cannot bind; exit 3", "exit code 3")],
)
def test_a_service_that_never_gets_ready_shows_its_log_and_no_agent_is_called(box, agent, start, said):
    box.configure(services={"db": {"start": start, "ready": "false", "readyTimeout": 2}})

    error = box.run("bug.md").issue["error"]

    assert (error["code"], agent.calls, box.processes()) == ("service_failed", [], [])
    assert (
        said in error["message"] and "cannot bind" in error["message"] and "run.services.db" in error["hint"]
    )


def test_a_fix_by_hand_leaves_a_servers_data_out_and_is_checked_with_no_round(box, agent):
    server = {"start": "mkdir -p .db; touch .db/table; exec sleep 600", "ready": "test -e .db/table"}
    box.configure(services={"db": server})
    agent.script(exec=f"{BREAK}; commit")
    worktree = box.run("bug.md", "--no-quality-loop").issue["worktree"]

    by_hand = f"{FIX}; git add --all; git commit --quiet --message Mend"
    subprocess.run(by_hand, shell=True, cwd=worktree, env=box.env, check=True)
    record = box.run("bug.md", "--no-quality-loop").issue

    assert (record["status"], agent.calls) == ("ready", ["spec", "exec", "qa"])
    assert box.git("diff", "--name-only", f"main...{record['branch']}") == "calc.sh"


def test_a_change_that_breaks_a_service_goes_to_the_loop(box, agent):
    box.configure(services={"sum": SERVES_THE_SUM}, checks={"test": CHECK})
    agent.script(exec="echo 'echo no sums today; exit 1' > calc.sh; commit", loop=f"{FIX}; commit")

    assert (box.run("bug.md").issue["status"], agent.calls) == ("ready", ["spec", "exec", "loop", "qa"])
    assert "no sums today" in agent.prompt("loop")


def test_a_service_on_a_fixed_port_makes_way_for_that_of_the_base(box, agent):
    port = "$SANDBOX/port"
    service = {"start": f"mkdir {port}", "ready": "sleep 0.2", "stop": f"rmdir {port}"}
    box.configure(services={"db": service}, checks={"test": CHECK, "later": f"test -d {port}"})
    agent.script(exec=f"{BREAK}; commit", loop=f"{FIX}; commit")

    assert box.run("bug.md").issue["status"] == "ready"
    assert "The check 'test' failed" in agent.prompt("loop") and "'later'" not in agent.prompt("loop")


def test_stop_is_run_even_when_sequant_is_killed(box, agent):
    box.configure(services={"container": {"start": "true", "stop": box.signal("stopped")}})
    agent.script(spec=f"{box.signal('busy')}; sleep 600")
    sequant = box.start("run", "bug.md")
    box.wait_for("busy")

    sequant.kill()

    box.wait_for("stopped")


@pytest.fixture
def postgres():
    """Settings for a server of each worktree's own, and the folder that holds their data."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")) or [shutil.which("pg_ctl")]
    if not found[-1]:
        pytest.skip("unavailable: PostgreSQL is not installed")
    programs = Path(found[-1]).resolve().parent
    # PostgreSQL refuses to run as root.
    run = f"{'runuser -u nobody -- ' if os.geteuid() == 0 else ''}{programs}"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        data = f"{folder}/$SEQUANT_PORT"
        create = f"test -d {data} || {run}/initdb --no-sync -A trust -U test -D {data}"
        service = {
            "start": f'cd /; {create}; {run}/pg_ctl -D {data} -o "-F -p $SEQUANT_PORT -k {data}" -W start',
            "ready": f"{programs}/pg_isready -h 127.0.0.1 -p $SEQUANT_PORT",
        }
        env = {
            "DATABASE_URL": "postgres://test@127.0.0.1:${SEQUANT_PORT}/postgres",
            "PSQL": f"{programs}/psql -At",
        }
        yield {"services": {"db": service}, "env": env}, folder


def servers_under(folder):
    found = psutil.process_iter(["cwd", "name"])
    return [it for it in found if it.info["name"] == "postgres" and (it.info["cwd"] or "").startswith(folder)]


@pytest.mark.heavy
def test_two_issues_at_once_have_a_postgresql_each_and_none_outlives_a_kill(box, agent, postgres):
    settings, folder = postgres
    box.commit({"other.md": ISSUE})
    box.configure(
        **settings, checks={"test": 'test "$($PSQL $DATABASE_URL -c "table owner")" = $SEQUANT_ISSUE'}
    )
    claim = """$PSQL $DATABASE_URL -c "create table owner as select '$SEQUANT_ISSUE' as name" """
    agent.script({"exec.1": f"{claim} && touch $SANDBOX/$SEQUANT_ISSUE.up; sleep 600"})
    sequant = box.start("run", "bug.md", "other.md")
    box.wait_for("bug.up")
    box.wait_for("other.up")
    assert len({server.info["cwd"] for server in servers_under(folder)}) == 2

    sequant.kill()
    wait_until(lambda: not servers_under(folder) and not box.processes())

    assert box.run("bug.md", "other.md").statuses == {"bug": "ready", "other": "ready"}
    assert "loop" not in agent.calls and not servers_under(folder)
