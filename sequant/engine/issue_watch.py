"""Looks at what people have done to the issue, before a run pays and before it writes."""

import shlex
from dataclasses import replace
from typing import NamedTuple

from sequant.analysis.commands import for_agents
from sequant.analysis.criteria import read_criteria
from sequant.analysis.edits import changed_parts, is_edited
from sequant.engine.project import Project
from sequant.engine.run_spec import RunSpec
from sequant.integrations.forge import Note
from sequant.integrations.tracker import Tracker
from sequant.integrations.vouching import within_vouch
from sequant.model.issue import Issue, has_label
from sequant.util.errors import SequantError
from sequant.util.masking import mask_json

_STILL_FRESH_SECONDS = 5


class CalledOff(BaseException):
    """Ends a run that people no longer want. Not an `Exception`, so a flow lets it pass."""

    def __init__(self, message: str, *, code: str, hint: str) -> None:
        self.why = SequantError(message, code=code, hint=hint)


class _Moment(NamedTuple):
    calls_made: int
    time: float


class IssueWatch:
    """The run keeps the text that it began on, since all of its saved work is named after that."""

    def __init__(self, project: Project, tracker: Tracker, spec: RunSpec, note: Note) -> None:
        self._clock, self._tracker, self._note = project.clock, tracker, note
        self.issue = self._now = spec.issue
        """With its comments as of the last look."""
        self._known = None if spec.continues else spec.issue
        """Its text when this process took the run on. `resume` goes on despite an earlier edit."""
        self._last_look: _Moment | None = None
        self._told: tuple[Issue, _Moment] | None = None
        """What the tracker said of it in reply to a comment since the last look."""
        self._again = shlex.join(["sequant", "run", spec.name])

    @property
    def doubts(self) -> list[str]:
        if not (is_edited(self.issue, self._now) and self._is_edit_new):
            return []
        return ["The issue was edited during the run, and this was built and judged on its earlier text."]

    async def look(self, calls_made: int, *, patiently: bool) -> None:
        """Raises `CalledOff`. A look that was taken a moment ago, and since the last call, will do."""
        tracker, issue, told, self._told = self._tracker, self.issue, self._told, None
        if told and self._is_fresh(told[1], calls_made):
            found, when = self._wanted(told[0]), told[1]
        elif self._last_look and self._is_fresh(self._last_look, calls_made):
            return
        else:
            found = self._wanted(await tracker.reload(issue, patiently=patiently))
            when = _Moment(calls_made, self._clock.steady())
        now = await within_vouch(tracker, issue, found)
        if changed_parts(found, now):
            self._note(
                "edit_left_out",
                "Left out an edit to the issue that the label does not vouch for. Labelling it again does.",
            )
        elif is_edited(issue, now):
            message = "The issue has been edited, and this run keeps the text that it began on."
            self._note("issue_edited", f"{message} Take the edit up with: {self._again}")
        self.issue = replace(issue, comments=for_agents(await tracker.comments(issue, self._note)))
        self._now, self._known = now, self._known or now
        self._last_look = when

    async def post(self, key: str, text: str, calls_made: int) -> None:
        now = await self._tracker.comment(self.issue, key, text)
        self._told = (now, _Moment(calls_made, self._clock.steady())) if now else None

    def require_same_criteria(self) -> None:
        """A call would be wasted on criteria that no longer stand."""
        if not self.doubts:
            return
        if mask_json(read_criteria(self.issue.body)) != mask_json(read_criteria(self._now.body)):
            message = "The issue's criteria have been changed, so no more is spent on the old ones."
            hint = f"Go on from the work so far with: {self._again}"
            raise CalledOff(message, code="issue_edited", hint=hint)

    def _is_fresh(self, then: _Moment, calls_made: int) -> bool:
        return then.calls_made == calls_made and self._clock.steady() - then.time < _STILL_FRESH_SECONDS

    @property
    def _is_edit_new(self) -> bool:
        return is_edited(self._known or self._now, self._now)

    def _wanted(self, now: Issue | None) -> Issue:
        kept = "so nothing more was done. Any work is kept."
        if not now:
            message = f"The issue has been deleted or moved, or your login no longer sees it, {kept}"
            raise CalledOff(message, code="unknown_issue", hint=f"Look for it at {self.issue.url}")
        if now.closed:
            hint = f"{self._tracker.how_to_reopen(now)}; then: {self._again}"
            raise CalledOff(f"The issue has been closed, {kept}", code="closed_issue", hint=hint)
        for label in (label for label in self.issue.picked_by if not has_label(now, label)):
            message = f"The label {label}, which started the run, has been taken off, {kept}"
            raise CalledOff(message, code="label_removed", hint=f"Go on without it: {self._again}")
        return now
