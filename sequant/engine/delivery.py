"""The report, the push and the pull request, all for the one commit that the evidence is about."""

import shlex

from sequant.analysis.account import claims_in
from sequant.analysis.body import Body, Part
from sequant.analysis.evidence import Delivery, Evidence
from sequant.analysis.report import as_report, report_parts
from sequant.analysis.template import lay_out, left_for_a_person
from sequant.analysis.titles import pull_request_title
from sequant.engine import ci, progress
from sequant.engine.context import RunContext
from sequant.engine.template import read_template
from sequant.engine.worktree.branch import push
from sequant.engine.worktree.changes import diffstat
from sequant.engine.worktree.commit_rules import broken_rules
from sequant.engine.worktree.rebasing import keep_to_own_commits
from sequant.engine.worktree.stacking import carried_along
from sequant.engine.worktree.workspace import WorktreeState
from sequant.integrations.forge import Forge, PullRequest
from sequant.model.issue import reference_to
from sequant.store.entries import Published, Seen
from sequant.util.errors import SequantError
from sequant.util.masking import mask
from sequant.util.text import count, iso_time, some

REPORT = "report.md"

# These notices concern whoever runs Sequant, or are among the warnings already. A reviewer gets all others.
_NOT_FOR_REVIEWERS = (
    *("label_refused", "reviewer_refused", "assignee_refused", "triage_refused", "template_unused"),
    *(progress.NOT_LINKED, progress.NOT_MOVED),
    *("merge_queue", "pull_request_merged", "prompt_unread", "ci_unfinished", "cost_unknown", "hidden_text"),
)


async def deliver(context: RunContext, notes: str) -> Delivery:
    ledger, workspace, forge = context.ledger, context.worktrees.main, context.project.forge
    if forge and context.config.opens_pr:
        await keep_to_own_commits(workspace, may_rebase=not context.config.flags.no_rebase)
    state = await workspace.state()
    evidence = await _gather_evidence(context, state)
    if not state["files"] and "exec" not in evidence.phases_left_out:
        message = f"The branch does not differ from {evidence.base}, so there is nothing to deliver."
        raise SequantError(message, code="no_commits", hint="The base may already have this change.")
    if marked := await workspace.git.with_conflict_markers(evidence.conflicts):
        message = f"Conflict markers are left in {', '.join(marked[:10])}, so nothing was pushed."
        hint = f"Resolve them, or: sequant follow-up {shlex.quote(context.issue.name)}"
        raise SequantError(message, code="conflict", hint=hint)
    parts = report_parts(context.issue, evidence, notes)
    write_report(context, as_report(parts))
    earlier = ledger.delivery.get()
    url = earlier["pr"] if earlier else None
    if forge and context.config.opens_pr and state["files"]:
        if await context.outages.outlast(lambda: push(workspace, forge.remotes.push, state["head"])):
            forge.note_new_branch(state["branch"])
        pull = await _publish(context, forge, evidence, parts)
        url = pull.url
        if not pull.is_ours:
            context.log.notice(f"Sequant did not open {url}; its text is kept, with the report added below.")
    delivery = Delivery(status=evidence.outcome, head=state["head"], pr=url, doubts=evidence.warnings)
    ledger.judged_tree.set(state["tree"])
    ledger.delivery.set(delivery)
    return delivery


def write_report(context: RunContext, report: str) -> None:
    context.log.folder.mkdir(parents=True, exist_ok=True)
    (context.log.folder / REPORT).write_text(report, encoding="utf-8")


async def _publish(context: RunContext, forge: Forge, evidence: Evidence, parts: list[Part]) -> PullRequest:
    """A base or draft state that a person has chosen stays until Sequant has found something new."""
    branch, draft = context.worktrees.main.branch, evidence.outcome != "ready"
    before, now = context.ledger.published.get(), Published(evidence.base, evidence.commit if draft else None)
    keep = []
    # On a stack, any other base would take in work that the evidence does not cover.
    if before and before.base == now.base and not branch.stacked:
        keep.append("base")
    wanted, note = context.config.settings.pr, context.discussion.note
    if (before and before.draft == now.draft) or (wanted.draft and not draft):
        keep.append("draft")
    title, template = pull_request_title(context.issue, wanted.title), read_template(context.project, note)
    body = Body(parts, lay_out(mask(template), reference_to(context.issue)) if template.strip() else "")
    pull = await context.outages.outlast(
        lambda: forge.put_pull_request(
            branch=branch.name, base=now.base, title=title, body=body, draft=draft or wanted.draft, keep=keep
        )
    )
    if not before and pull.is_ours and (headings := left_for_a_person(template)):
        context.log.notice(f"Left for a person in the pull request's template: {some(headings)}.")
    context.ledger.published.set(now)
    seen_at = iso_time(context.project.clock.now())
    context.ledger.pull_request.set(
        Seen(pull.url, "draft" if pull.is_draft else "open", evidence.commit, seen_at)
    )
    # Once, so that what a person takes off stays off.
    if pull.is_ours and context.spec.trigger != "follow-up" and context.ledger.triaged.get() != pull.number:
        await forge.triage(pull, wanted, note)
        context.ledger.triaged.set(pull.number)
    await progress.show_pull_request(context, pull.url, title)
    return pull


async def _gather_evidence(context: RunContext, state: WorktreeState) -> Evidence:
    ledger, workspace = context.ledger, context.worktrees.main
    branch, review, plan = workspace.branch, ledger.review(state["tree"]), ledger.plan.get()
    alerts = await context.examiner.alerts(workspace, state)
    done = {"exec": ledger.has_run("exec"), "qa": review is not None}
    parents = ", ".join(ledger.dependency_branches.get()) if branch.stacked else ""
    order = [f"This builds on {parents}; merge that first."] if parents else []
    checks, toolchain = ledger.checks(state["head"], context.config.suite).get(), context.config.toolchain
    on_checks = [*(checks.get("remarks", []) if checks else []), *toolchain.notices]
    if review and ledger.carried_review(state["tree"]).get() == review["commit"]:
        order.append(
            f"The review was of the change at {review['commit'][:12]}, before the merge of {branch.base}. "
            "That merge left the change as it was, and the checks ran again on this commit."
        )
    for blind_spot in alerts.get("blind", []):
        context.log.note("guard_blind", blind_spot)
    notices = [notice.message for notice in ledger.notices if notice.code not in _NOT_FOR_REVIEWERS]
    if prompts := context.discussion.prompts:
        notices.append(f"A person steered the agents with {count(len(prompts), 'prompt')}, beside the issue.")
    challenged, forge = await context.examiner.challenged(workspace, state), context.project.forge
    measurement = await context.examiner.measurement(workspace, state)
    places = measurement.places if measurement and context.config.opens_pr else []
    on_checks += dict.fromkeys(challenged.remarks)
    return Evidence(
        commit=state["head"],
        base=branch.base,
        diffstat=diffstat(state),
        checks=checks,
        unrun_suites=toolchain.unrun_suites,
        proofs=await context.examiner.proofs(workspace, state),
        weakened=alerts["weakened"],
        challenges=challenged.challenges if ledger.challenged.get() else None,
        measurement=measurement,
        links=[forge.link_to(state["head"], place) for place in places if forge],
        review=review,
        policy=context.config.policy,
        criteria_source=ledger.criteria_source,
        phases_left_out=[phase for phase in done if phase not in context.spec.phases and not done[phase]],
        conflicts=branch.conflicts,
        ci_warnings=await ci.warnings(context, state["head"]),
        issue_warnings=context.discussion.doubts,
        carries=await carried_along(workspace),
        broken_rules=await broken_rules(workspace, state["head"]),
        remarks=[
            *order,
            *notices,
            *on_checks,
            *ledger.remarks(workspace.name),
            *alerts["updated"],
        ],
        claims=claims_in(ledger.accounts()),
        plan=plan.text if plan else "",
        calls=ledger.calls,
        usage=ledger.usage,
    )
