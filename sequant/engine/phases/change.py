"""Phases that write: `exec`, `loop`, and any that the project adds. Each ends with all its work committed."""

import json

from sequant.analysis.account import claims_in, read_account
from sequant.analysis.proof import read_claims
from sequant.analysis.verdict import read_dispute
from sequant.engine.agents.resolver import Agent
from sequant.engine.context import RunContext
from sequant.engine.phases import briefs
from sequant.engine.phases.executor import Conversation, Task
from sequant.engine.worktree.changes import diffstat, reveal_edits, work_so_far
from sequant.engine.worktree.workspace import Workspace
from sequant.model.events import Notice, Result
from sequant.model.phases import PHASES
from sequant.store.entries import MAIN, Challenged
from sequant.util.errors import SequantError
from sequant.util.names import digest
from sequant.util.text import count, fenced, one_line, shorten

_LONGEST_ACCOUNT = 50_000


async def change(context: RunContext, workspace: Workspace, phase: str, agent: Agent, notes: str) -> str:
    brief = await _brief(context, workspace, phase, notes)
    task = Task(
        phase=phase,
        agent=agent,
        brief=brief,
        read_only=False,
        about=digest(context.issue.revision, notes),
        builds=phase in ("exec", "loop"),
        findings=notes if phase == "loop" else "",
    )
    conversation = Conversation(context, workspace, task)
    answer = await conversation.answer()
    account = answer.text.replace(f"{workspace.path}/", "")
    _note_claims(workspace, account, cut=answer.cut)
    await reveal_edits(workspace)
    status = await workspace.rejoin_base(await workspace.status_on_branch())
    if status.dirt and agent.driver.has_tools:
        context.log.emit(Notice(f"{phase} left changes uncommitted; asking it to commit or discard them."))
        try:
            await conversation.answer(
                "These changes are not committed. Commit those that belong to the work, and delete or undo "
                f"the rest. Do nothing else.\n\n{fenced(chr(10).join(status.dirt[:200]))}"
            )
        except SequantError as error:
            context.log.emit(Notice(error.message))  # The phase itself is paid for, and a checkpoint will do.
        await workspace.rejoin_base(await workspace.status_on_branch())
    state = await (workspace.state() if status.dirt else workspace.state_at(status.head))
    dispute = read_dispute(account) if phase == "loop" else None
    if dispute and not (workspace.name == MAIN and context.ledger.dispute_challenges(dispute)):
        context.ledger.dispute(state["tree"]).set(dispute)
    if phase == "exec" and not (state["commits"] and state["files"]):
        raise SequantError(
            f"exec changed nothing. The agent said: {one_line(account[-600:], 600) or 'nothing'}",
            code="no_commits",
            hint="If it found the issue unclear, say more in the issue.",
        )
    names = [criterion["id"] for criterion in context.ledger.criteria]
    private = notes if phase != "loop" and _has_private_notes(context) else ""
    context.ledger.add_account(workspace.name, read_account(phase, account, names, private=private))
    is_as_judged = phase == "loop" and state["tree"] == context.ledger.judged_tree.get()
    made = "changed no file" if is_as_judged else f"{count(state['commits'], 'commit')}, {diffstat(state)}"
    context.log.emit(Result(made, ok=True))
    return shorten(account.strip(), _LONGEST_ACCOUNT)


async def _brief(context: RunContext, workspace: Workspace, phase: str, notes: str) -> str:
    ledger, config = context.ledger, context.config
    checks = workspace.setup.environment.as_script(config.checks.values())
    has_work = ledger.has_run("exec") or ledger.has_run("testgen")
    sections = {
        "Checks that Sequant will run on your last commit": briefs.quoted(checks, "sh"),
        "Already on the branch": briefs.quoted(await work_so_far(workspace)) if has_work else "",
        "Its builder's account": briefs.quoted(claims_in(ledger.accounts(workspace.name)).text),
        "Findings to fix" if phase == "loop" else "Notes": briefs.quoted(notes),
    }
    rules = [briefs.WRITE, briefs.ACCOUNT_FORMAT if phase in ("exec", "loop") else briefs.CAVEAT_FORMAT]
    review = ledger.review(ledger.judged_tree.get())
    if phase == "loop" and review and review["verdict"] == "AC_NOT_MET":
        rules.append(briefs.DISPUTE_FORMAT)
    challenges = (ledger.challenged.get() or Challenged()).challenges
    if kept := dict.fromkeys(it["test"] for it in challenges if it["result"] in ("failing", "fixed")):
        rules.append(briefs.KEEP_CHALLENGES.format(tests=json.dumps(list(kept))))
    if ledger.was_taken_over.get():
        rules.append(briefs.KEEP_USERS_WORK)
    if notes and _has_private_notes(context):
        rules.append(briefs.KEEP_PRIVATE)
    if examples := dict.fromkeys(runner.example for runner in config.toolchain.runners):
        rules.append(briefs.PROOF_FORMAT.format(examples=" or ".join(examples)))
    return briefs.brief(context, phase, rules, sections)


def _has_private_notes(context: RunContext) -> bool:
    return any(phase.is_private and context.ledger.has_run(phase.name) for phase in PHASES)


def _note_claims(workspace: Workspace, account: str, *, cut: bool) -> None:
    ledger = workspace.ledger
    names = [criterion["id"] for criterion in ledger.criteria]
    earlier, claims = ledger.claims(workspace.name), read_claims(account, names, cut=cut)
    for name, selector in claims.items():
        if earlier.get(name) and not selector:
            ledger.add_remark(workspace.name, f"The agent withdrew {earlier[name]} as its proof of {name}.")
    ledger.add_claims(workspace.name, claims)
