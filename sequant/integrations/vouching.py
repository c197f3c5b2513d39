"""A label vouches for an issue's text as it stood when someone who may push applied it."""

from dataclasses import replace

from sequant.analysis.edits import changed_parts
from sequant.integrations.tracker import Labelling, Tracker
from sequant.model.issue import Issue, has_label, reference_to
from sequant.util.errors import UsageError
from sequant.util.text import epoch_time


async def vouched(tracker: Tracker, issue: Issue, label: str, seen: Labelling | None = None) -> Issue:
    """The issue as its label vouches for it. Raises `UsageError` if the label vouches for nothing.

    `seen` is the labelling as the tracker announced it; without one, the issue's history is asked.
    """
    hint = f"Someone who {tracker.trusted} must read it, take the label {label} off, and put it on again."

    def refusal(why: str) -> UsageError:
        return UsageError(f"Issue {reference_to(issue) or issue.name} {why}.", code="not_vouched", hint=hint)

    if not has_label(issue, label):
        message = f"Issue {reference_to(issue) or issue.name} no longer has the label {label}."
        raise UsageError(message, code="label_removed", hint="Put it on again to start a run.")
    labelling = seen or await tracker.last_labelling(issue, label)
    if not labelling:
        raise refusal(f"has the label {label}, but its history does not say who put it on")
    if not (labelling.by and await tracker.trusts(labelling.by)):
        raise refusal(
            f"was labelled {label} by {labelling.by or 'a deleted account'}, who {tracker.untrusted}"
        )
    issue = replace(issue, picked_by=(label,), vouched_at=labelling.at)
    if labelling.text:
        title, body = labelling.text
        return await within_vouch(tracker, replace(issue, title=title, body=body, revision=""), issue)
    if not await _are_edits_trusted(tracker, issue, labelling.at, set()):
        raise refusal(f"may have been edited by someone who {tracker.untrusted} since it was labelled")
    return issue


def is_same_labelling(at: str, known: str | None) -> bool:
    """Whether a labelling is no newer than one that has been acted on."""
    return known is not None and epoch_time(at) <= epoch_time(known)


def is_past_vouch(issue: Issue, written_at: str | None) -> bool:
    """Whether something was written too late for the issue's label to vouch for it, or may have been."""
    if not issue.vouched_at:
        return False
    return not written_at or epoch_time(written_at) >= epoch_time(issue.vouched_at)


async def within_vouch(tracker: Tracker, before: Issue, now: Issue) -> Issue:
    """`now`, started as `before` was, and with the earlier text if an outsider has had a hand in the new."""
    now = replace(now, picked_by=before.picked_by, vouched_at=before.vouched_at)
    changed = changed_parts(before, now)
    if not (now.vouched_at and changed) or await _are_edits_trusted(tracker, now, now.vouched_at, changed):
        return now
    return replace(now, title=before.title, body=before.body, revision=before.revision)


async def _are_edits_trusted(tracker: Tracker, issue: Issue, since: str, changed: set[str]) -> bool:
    """The history must account for each part that is known to have `changed`."""
    edits = await tracker.edits_since(issue, since)
    if edits is None or not changed <= {edit.part for edit in edits}:
        return False
    return all([bool(by) and await tracker.trusts(by or "") for by in {edit.by for edit in edits}])
