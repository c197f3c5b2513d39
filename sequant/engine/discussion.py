"""What people say to a run, and what it says on their issue."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from sequant.analysis.visible import visible_body
from sequant.engine.images import LEFT_OUT, Images
from sequant.engine.issue_watch import IssueWatch
from sequant.engine.project import Project
from sequant.engine.run_log import RunLog
from sequant.engine.run_spec import RunSpec
from sequant.model.issue import Issue
from sequant.model.messages import ANSWER, APPROVAL, PROMPT, PROMPT_NOW, Messages, prompts_in
from sequant.model.record import RunNotice
from sequant.model.status import ParkReason
from sequant.steps import Pause, Waiter, current_scope
from sequant.store.ledger import Ledger
from sequant.util.errors import SequantError
from sequant.util.names import digest
from sequant.util.text import one_line, shorten

_LONGEST_PLAN_SHOWN = 12_000
_FOUND_ANEW = ("comment_left_out", "comment_unread", "edit_left_out", "hidden_text", "issue_edited")
_MOST_LEFT_OUT = 20


class Discussion:
    def __init__(self, project: Project, spec: RunSpec, ledger: Ledger, waiter: Waiter, log: RunLog) -> None:
        self._tracker, self._ledger, self._waiter, self._log = (
            project.tracker_of(spec.issue),
            ledger,
            waiter,
            log,
        )
        self._posts = spec.config.posts_comments
        self._is_daemons = project.daemon is not None
        self._has_own_flow = spec.has_own_flow
        self._name = shlex.quote(spec.name)
        self._resume = f"sequant resume {self._name}{' --fleet' if spec.flags.fleet else ''}"
        self._messages: list[tuple[str, Any]] = []
        self._images = Images(project, log.folder / "images", self.note)
        self._has_sought_images = False
        self._issue = spec.issue
        self._watch = IssueWatch(project, self._tracker, spec, self._note_left_out) if self._tracker else None

    @property
    def issue(self) -> Issue:
        """With its comments, as of the last look."""
        return self._watch.issue if self._watch else self._issue

    @property
    def doubts(self) -> list[str]:
        return self._watch.doubts if self._watch else []

    @property
    def prompts(self) -> list[str]:
        """All that the user has told the agents, as of the last look."""
        return prompts_in(self._messages, has_own_flow=self._has_own_flow)

    @property
    def interruptions(self) -> int:
        return len(self._sent_as(PROMPT_NOW))

    @property
    def state(self) -> str:
        """Changes when someone has said something."""
        return digest(self.issue.comments, self.prompts)

    async def read(self) -> None:
        """As a run starts, or goes on."""
        self._ledger.drop_notices(*_FOUND_ANEW)
        await self.look()
        if visible_body(self.issue) != self.issue.body:
            self.note("hidden_text", "Left out the parts of the issue that no reader sees, such as <!-- -->.")
        await self.read_messages()
        self._ledger.count_prompts_from(
            len(prompts_in(self._sent_by_send(), has_own_flow=self._has_own_flow))
        )

    async def images(self, comments: Sequence[str], findings: str) -> dict[str, Path]:
        """By their addresses. What an earlier command could not fetch is tried again."""
        if not self._has_sought_images:
            self._has_sought_images = True
            self._ledger.drop_notices(LEFT_OUT)
        return await self._images.of(self.issue, comments, findings)

    def note_images_unseen(self, agent: str) -> None:
        self.note(LEFT_OUT, f"{agent} was not shown the issue's images: it, or its model, cannot take them.")

    async def look(self) -> None:
        """Raises `CalledOff` if the issue is no longer wanted."""
        if self._watch:
            await self._watch.look(len(self._ledger.calls), patiently=True)

    async def look_if_possible(self) -> None:
        """A tracker that is down holds up no work that does not need it."""
        try:
            if self._watch:
                await self._watch.look(len(self._ledger.calls), patiently=False)
        except SequantError as error:
            self._log.notice(f"Going on without a new look at the issue. {error.message}")

    async def before_paying(self) -> None:
        await self.look_if_possible()
        if self._watch:
            self._watch.require_same_criteria()

    def book_comments(self, given: Iterable[str]) -> None:
        read = self._ledger.comments_read
        read.set(list(dict.fromkeys([*read.get(), *map(digest, given)])))

    def note_unread_comments(self) -> None:
        self._ledger.drop_notices("comment_unread")
        if message := unread_comments(self.issue, self._ledger.comments_read.get()):
            self.note("comment_unread", message)

    async def read_messages(self) -> None:
        self._messages = await self._ledger.messages()

    async def note_unread(self) -> None:
        """As a run ends. Only a failure, or a user's flow that calls no further agent, leaves a prompt."""
        self.note_unread_comments()
        await self.read_messages()
        if unread := self.prompts[self._ledger.prompts_read.get() :]:
            said = "; ".join(one_line(prompt, 80) for prompt in unread)
            self.note("prompt_unread", f"No agent has read this yet, and the next call will get it: {said}")

    async def ask(self, question: str, since: str, *, key: str) -> None:
        """Parks the run until someone has said something `since` that state."""

        async def is_answered() -> bool:
            await self.read_messages()
            return self.state != since

        if not await is_answered():
            how = "Reply here, or edit the issue."
            if self._tracker and self.issue.vouched_at and self.issue.picked_by:
                label = self.issue.picked_by[0]
                how += f" A reply from someone who {self._tracker.untrusted} counts once someone who "
                how += f"{self._tracker.trusted} has put the label `{label}` on again."
            how += "" if self._is_daemons else f" Then: `{self._resume}`"
            await self.post_if_possible(key, f"## Needs input\n\n{question}\n\n{how}")
            reply = "Reply on the issue, edit it" if self._tracker else "Edit the issue"
            hint = f"{reply}, or answer with: sequant send {self._name} {ANSWER} TEXT"
            cause = SequantError(f"Needs input: {question}", code=ParkReason.NEEDS_INPUT, hint=hint)
            await self._waiter.wait(Pause(cause), over=is_answered)

    def is_approved(self, plan_name: str) -> bool:
        return plan_name in self._sent_as(APPROVAL)

    async def wait_for_approval(self, plan: str, plan_name: str, prompts_seen: int) -> None:
        """Parks the run until the plan is approved, or there is a prompt that it was made without."""

        async def is_decided() -> bool:
            await self.read_messages()
            return self.is_approved(plan_name) or len(self.prompts) > prompts_seen

        cause = SequantError(
            f"The plan needs your approval:\n\n{shorten(plan, _LONGEST_PLAN_SHOWN)}",
            code=ParkReason.NEEDS_APPROVAL,
            hint=f"Approve it with: sequant approve {self._name}\n"
            f"Or change it with: sequant prompt {self._name} TEXT",
            metadata={"plan": plan_name},
        )
        await self._waiter.wait(Pause(cause), over=is_decided)

    def note(self, code: str, message: str) -> None:
        """Tell the user, in the record's `notices` too."""
        if self._ledger.add_notice(RunNotice(code, message)):
            self._log.notice(message)

    async def post(self, key: str, text: str) -> None:
        """A file has no comments; the run's report holds the plan and the review."""
        if self._watch and self._posts and current_scope().leave.post:
            await self._watch.post(key, text, len(self._ledger.calls))

    async def post_if_possible(self, key: str, text: str) -> None:
        """For comments that the pull request repeats, and that are not worth holding the work up for."""
        try:
            await self.post(key, text)
        except SequantError as error:
            self._log.notice(f"The {key} could not be posted: {error.message}")

    def _note_left_out(self, code: str, message: str) -> None:
        """A much-discussed issue would bury every other notice."""
        named = [notice.message for notice in self._ledger.notices if notice.code == code]
        if len(named) >= _MOST_LEFT_OUT and message not in named:
            message = "Left out more comments than are named here, for the same reasons."
        self.note(code, message)

    def _sent_by_send(self) -> Messages:
        return takewhile(lambda message: message[0] not in (PROMPT, PROMPT_NOW), self._messages)

    def _sent_as(self, name: str) -> list[Any]:
        return [value for sent_as, value in self._messages if sent_as == name]


def unread_comments(issue: Issue, read: list[str], *, how: str | None = None) -> str | None:
    """A notice, if there are any. `read` holds the digests of the others."""
    unread = [one_line(comment, 80) for comment in issue.comments if digest(comment) not in read]
    if not unread:
        return None
    name = shlex.quote(issue.name)
    how = how or f"sequant prompt {name} 'See the latest comments', then: sequant run {name}"
    return (
        f"No agent has read this on the issue: {one_line('; '.join(unread), 400)} To have it acted on: {how}"
    )
