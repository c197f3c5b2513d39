import asyncio
import json
import sys

import pytest

from sequant.config import Profile
from sequant.conformance.model import Say
from sequant.drivers import AgentDriver, DriverOptions, ModelUsage
from sequant.engine.agents.resolver import Agent
from sequant.util.errors import BillingError, RateLimitError
from sequant.util.tasks import cancel_and_wait


@pytest.fixture
def bench(bench_for):
    return bench_for("command")


def run(bench, script, **changes):
    bench.options = {"argv": ["sh", "-c", script]}
    return bench.play(lambda request: Say("unused"), **changes)


def report(bench, text, then=""):
    bench.env["REPORT"] = text if isinstance(text, str) else json.dumps(text)
    return run(bench, f'printf %s "$REPORT" > "$SEQUANT_RESULT"; {then}')


def test_the_prompt_model_and_effort_reach_the_program(bench):
    result = run(
        bench, 'wc -c; echo "$SEQUANT_MODEL $SEQUANT_EFFORT"', prompt="x" * 1_500_000, model="m", effort="low"
    )
    assert result.success
    assert result.output.split() == ["1500000", "m", "low"]
    assert result.resume_handle is None


@pytest.mark.parametrize("argv", [["./agent"], ["sh", "./agent"]])
def test_a_relative_program_comes_from_the_checkout_not_the_branch(bench, argv):
    for folder in (bench.checkout, bench.worktree):
        bench.write(folder / "agent", f"#!/bin/sh\necho {folder.name} in $PWD\n").chmod(0o755)
    bench.options = {"argv": argv}
    assert bench.play(Say("unused")).output == f"checkout in {bench.worktree}\n"


@pytest.mark.parametrize(("argv", "code"), [([], "not_configured"), (["./absent"], "not_installed")])
def test_a_missing_program_is_named_before_and_during_a_run(bench, argv, code):
    bench.options = {"argv": argv}
    assert bench.availability().problem.code == code
    assert bench.play(Say("unused")).structured_error.code == code


def test_usage_is_kept_when_the_turn_fails(bench):
    result = report(bench, {"usage": {"m": {"inputTokens": 1, "outputTokens": 2, "costUsd": 0.1}}}, "exit 3")
    assert result.structured_error.code == "agent_exit"
    assert result.model_usage == {"m": ModelUsage(1, 2, cost_usd=0.1)}


def test_error_types(bench):
    def error(**fields):
        return report(bench, {"error": {"message": "why", **fields}}).structured_error

    spent = error(type="billing", resetsAt="2030-01-01T02:00:00+02:00")
    assert (type(spent), spent.metadata) == (BillingError, {"resetsAt": "2030-01-01T00:00:00Z"})
    assert isinstance(error(type="rate_limit"), RateLimitError)
    assert error(type="login").needs_login
    assert error(type="own code").code == "own code"


@pytest.mark.parametrize("text", ["{", "[]", '{"usage": {"m": {"inputTokens": -1}}}', '{"error": "text"}'])
def test_a_malformed_result_is_a_typed_failure(bench, text):
    assert report(bench, text).structured_error.code == "bad_result"


def test_an_unreadable_reset_time_does_not_hide_a_spent_quota(bench):
    error = report(bench, {"error": {"type": "billing", "resetsAt": "soon"}}, "exit 1").structured_error
    assert (type(error), error.metadata) == (BillingError, {})


def test_long_output_keeps_only_its_last_whole_lines(bench):
    bench.options = {"argv": [sys.executable, "-c", "print('not ' * 300_000 + 'READY'); print('last')"]}
    result = bench.play(Say("unused"))
    assert (result.output, result.output_cut) == ("last\n", True)


@pytest.mark.parametrize(("limit", "code"), [("timeout", "timeout"), ("idle_timeout", "stalled")])
def test_an_answer_without_an_exit_is_no_success(bench, limit, code):
    result = run(bench, "echo All is well; sleep 600", **{limit: 0.3})
    assert (result.success, result.structured_error.code) == (False, code)


def test_a_driver_that_names_no_variables_has_the_providers_keys_and_its_own(bench):
    class Pocket(AgentDriver):
        name = "pocket"
        execute_phase = check_availability = None

    agent = Agent("pocket", Pocket(), Profile(), DriverOptions(), None, None)
    keys = ("NO_KEY", "WEATHER_API_KEY", "POCKET_API_KEY", "OPENAI_API_KEY")
    plain, *others = (agent.account(bench.config(env={key: "a value"})) for key in keys)

    assert [account == plain for account in others] == [True, False, False]


def test_an_agent_is_ended_before_the_command_that_it_waits_for(bench, sandboxed):
    script = """
        trap 'sleep 0.3; echo agent >> ended; exit' TERM
        setsid sh -c 'trap "echo command >> ended; exit" TERM; touch busy; while :; do sleep 1; done' &
        wait
    """
    bench.sandboxed, bench.options = sandboxed, {"argv": ["sh", "-c", script]}

    async def cancel_midway():
        call = asyncio.create_task(bench.call(lambda request: Say("unused")))
        while not ((bench.worktree / "busy").exists() or call.done()):
            await asyncio.sleep(0.05)
        await cancel_and_wait([call])

    asyncio.run(cancel_midway())

    assert (bench.worktree / "ended").read_text().split() == ["agent", "command"]
