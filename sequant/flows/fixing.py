"""The loop of the built-in flows: check, challenge, review, and fix. Itself part of the public API."""

import shlex
from functools import partial
from itertools import count

from sequant.analysis.evidence import Checks
from sequant.engine.env import Env
from sequant.flows.challenge import challenge
from sequant.steps import Step, Work
from sequant.util.errors import SequantError


async def fix_until_passing(
    step: Step, env: Env, name: str, *, agent: str | None = None, notes: str = ""
) -> None:
    """Returns once the worktree's commit has passed, or fails only as its base does. Raises when more
    rounds would be wasted.

    `name` sets its steps apart, `agent` does the fixing, and `notes` go to the reviewer.
    """
    turned_down: list[Checks] = []
    for turn in count():
        checks = await step(f"checks {name}.{turn}", lambda _: env.run_checks(), show="checks")
        findings = "" if _is_settled(checks) else checks["findings"]
        if not findings and env.options.challenge and "challenges" not in checks:
            await challenge(step, env, f"{name}.{turn}", checks["commit"])
            continue
        give_up_reason = _find_give_up_reason(checks, turned_down, env)
        if not findings and "qa" in env.options.phases:
            review = await step(f"qa {name}.{turn}", lambda _: env.review(notes=notes), show="qa")
            # Reservations that outlast the rounds go to a person; they do not fail the run.
            polish = review["verdict"] == "AC_MET_BUT_NOT_A_PLUS" and env.options.policy == "a-plus"
            # So does a rejection that the builder disputes, once no further round is to be had.
            is_disputed = review.get("dispute") and (give_up_reason or not turn)
            # A challenger's test that fails by now is disputed too, and no round can settle that.
            is_contested = bool(_refuted(checks))
            is_rejected = review["verdict"] == "AC_NOT_MET" and not is_disputed
            if not is_contested and (is_rejected or (polish and not give_up_reason)):
                findings = review["text"]
        if findings:
            if give_up_reason:
                raise give_up_reason
            turned_down.append(checks)
            label = f"loop, round {len(turned_down)} of {env.options.fix_rounds}"
            await step(f"loop {name}.{turn}", partial(_fix, env, findings, agent), show=label)
        elif (await env.state())["head"] == checks["commit"]:
            return


async def _fix(env: Env, findings: str, agent: str | None, _: Work) -> str:
    return await env.run_phase("loop", notes=findings, agent=agent)


def _find_give_up_reason(checks: Checks, earlier: list[Checks], env: Env) -> SequantError | None:
    if broken := _failing_on_base(checks) & {name for past in earlier for name in _failing_on_base(past)}:
        message = f"The check '{min(broken)}' fails on the base too, and a round of fixing did not cure it."
        return SequantError(
            message, code="fails_on_base", hint=f"Fix the base, or add --skip-check {min(broken)}."
        )
    code, problem = _problem(checks)
    rounds, issue = env.options.fix_rounds, shlex.quote(env.issue_name)
    hint = (
        f"Read why: sequant logs {issue} --phase {'qa' if code == 'AC_NOT_MET' else 'checks'}\n"
        f"Commit a fix yourself, or say what was missed: sequant prompt {issue} TEXT"
    )
    repeats = [(past["tree"], _unproven(past)) == (checks["tree"], _unproven(checks)) for past in earlier]
    if any(repeats):
        did = "changed nothing" if repeats[-1] else "went back to code that had been turned down"
        return SequantError(f"{problem}, and the last round {did}.", code=code, hint=hint)
    if len(earlier) >= rounds:
        noun = "round" if rounds == 1 else "rounds"
        spent = f"after {rounds} {noun} of fixing" if rounds else "and the loop is off"
        return SequantError(f"{problem}, {spent}.", code=code, hint=hint)
    return None


def _is_settled(checks: Checks) -> bool:
    return checks["passed"] or bool(checks.get("excused"))


def _problem(checks: Checks) -> tuple[str, str]:
    if _is_settled(checks):
        return "AC_NOT_MET", "The reviewer rejects the change"
    if refuted := _refuted(checks):
        return "challenge_failed", f"The challenger's test for {', '.join(refuted)} does not pass"
    if unproven := _unproven(checks):
        whys = {it["why"].partition("\n")[0] for it in checks["proofs"] if it["criterion"] in unproven}
        why = "; ".join(sorted(whys)) if any(it.startswith("was skipped") for it in whys) else ""
        return "proof_failed", f"The test named for {', '.join(unproven)} {why or 'fails or does not exist'}"
    failing = [result["name"] for result in checks["results"] if not result["passed"]]
    tests = [test for result in checks["results"] for test in result.get("failing_tests", [])]
    which = f": {', '.join(tests[:3])}{', and more' if tests[3:] else ''}" if tests else ""
    return "checks_failed", f"The checks fail ({', '.join(failing) or 'set-up or a service'}{which})"


def _unproven(checks: Checks) -> dict[str, str]:
    return {proof["criterion"]: proof["test"] for proof in checks["proofs"] if proof["result"] == "failing"}


def _refuted(checks: Checks) -> list[str]:
    return sorted({it["criterion"] for it in checks.get("challenges", []) if it["result"] == "failing"})


def _failing_on_base(checks: Checks) -> set[str]:
    results = [] if _is_settled(checks) else checks["results"]
    # A check that is excused beside one that is not has no part in the findings.
    named = (result["name"] for result in results if result["fails_on_base"])
    return {name for name in named if f"The check '{name}'" in checks["findings"]}


check_review_and_mend = fix_until_passing
