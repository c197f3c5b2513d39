"""What Sequant needs of a place that holds issues."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from sequant.analysis.dependencies import read_dependencies
from sequant.config import SETTINGS_PATH, Settings
from sequant.config.settings import TrackerStates
from sequant.integrations.forge import Forge, Note, cannot_be_watched
from sequant.model.issue import Issue, IssueRef
from sequant.util.errors import SequantError, UsageError


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """`by` is None for a deleted account."""

    label: str
    by: str | None
    at: str
    text: tuple[str, str] | None = None
    """The issue's title and body at that time, where they are known."""


class Edit(NamedTuple):
    part: Literal["title", "body"]
    by: str | None
    at: str


class Comment(NamedTuple):
    id: str
    """Letters and digits, which an edit leaves as they are."""
    text: str
    at: str
    """When it was first written."""


class Tracker(ABC):
    """An issue's `source` is what finds it here, and is its name too. Each issue has a `url`."""

    location: str
    """Whose issues these are, for messages."""
    trusted: ClassVar[str] = "may push"
    untrusted: ClassVar[str] = "may not push"
    """What messages say of someone whom it `trusts`, and of anyone else."""
    has_keys: ClassVar[bool] = False
    """Whether its issues are named as ENG-12 is, and have no `number` on the forge."""

    @classmethod
    @abstractmethod
    async def connect(cls, settings: Settings, forge: Forge | None) -> Self | None:
        """None if the project's issues are not in this tracker."""

    def send_notices_to(self, notice: Callable[[str], None]) -> None:
        """Such as that a request is tried again. A forge's own tracker has its forge for that."""
        return

    @abstractmethod
    def source_of(self, ref: IssueRef) -> str | None:
        """None if the reference is to no issue of this project's here."""

    @abstractmethod
    async def load(self, sources: Sequence[str]) -> list[Issue]:
        """The issues, in order and without their comments. Raises `UsageError` for one that is no issue."""

    @abstractmethod
    async def labelled(self, labels: Sequence[str]) -> list[Issue]:
        """The open issues that have all of the labels, oldest first."""

    async def activity(self, label: str) -> dict[str, str]:
        """The source of each open issue that has the label, oldest first, in one request for all of them.

        With each comes a stamp that changes when it is edited, labelled or commented on, such as the time of
        its last update. The daemon asks this at each poll. It also needs `trusted_comments`, `has_comment`,
        and what a label's vouch is judged by: `last_labelling`, `edits_since` and `trusts`.
        """
        raise cannot_be_watched(f"the issues of {self.location}")

    async def trusted_comments(self, issue: Issue) -> list[Comment]:
        """Those that may command the daemon, oldest first: what a reader sees of people whom it `trusts`.

        Never a bot's, a hidden one or Sequant's own. Being the issue's author is not enough.
        """
        raise cannot_be_watched(f"the comments of {self.location}")

    async def reload(self, issue: Issue, *, patiently: bool) -> Issue | None:
        """As it stands now, or None if it is gone. Only `patiently` is a failed request made again."""
        (now,) = await self.load([issue.source])
        return now

    async def is_closed(self, source: str) -> bool:
        (issue,) = await self.load([source])
        return issue.closed

    async def has(self, source: str) -> bool:
        try:
            await self.is_closed(source)
        except UsageError as error:
            if error.code != "unknown_issue":
                raise
            return False
        return True

    async def blockers(self, issue: Issue) -> list[str]:
        """References to the issues that this one must follow."""
        return read_dependencies(issue, keys=self.has_keys)

    @abstractmethod
    async def comments(self, issue: Issue, note: Note) -> list[str]:
        """What a reader sees of trusted people's comments, never Sequant's own. `note` hears of the rest.

        The author's count too, but for those written or changed since `vouched_at`.
        """

    @abstractmethod
    async def comment(self, issue: Issue, key: str, text: str) -> Issue | None:
        """Post `text`, or put it in place of what was posted under the same key.

        If the same request tells how the issue stands now, return that, and the next `reload` is spared.
        """

    async def has_comment(self, issue: Issue, key: str) -> bool:
        """Whether something was posted under that key."""
        return False

    def is_own_outage(self, error_code: str | None) -> bool:
        """Whether a run that stopped with that code could not reach this tracker."""
        return False

    async def attachment(self, issue: Issue, address: str, most_bytes: int) -> bytes:
        """Cut a byte past `most_bytes`. Raises with the reason, as for an address that is not its own."""
        raise SequantError(f"nothing is downloaded from {self.location}")

    async def last_labelling(self, issue: Issue, label: str) -> Labelling | None:
        raise UsageError(f"{self.location} does not say who has labelled an issue.", code="not_vouched")

    async def edits_since(self, issue: Issue, time: str) -> list[Edit] | None:
        """None if they cannot be known."""
        return None

    async def trusts(self, login: str) -> bool:
        """Whether that account may push, or the setting `trust` names it."""
        return False

    async def check_access(self) -> str | None:
        """For `doctor`: who is logged in. None if its forge answers for it."""
        return None

    async def check_states(self, issues: Sequence[Issue], states: TrackerStates) -> None:
        """Raises `UsageError` unless each issue can be in those states, and only `merged` closes it."""
        message = f"Sequant cannot move the issues of {self.location} to a state."
        raise UsageError(message, code="settings", hint=f"Take tracker.states out of {SETTINGS_PATH}.")

    async def move(self, issue: Issue, state: str) -> None:
        """To a state that `check_states` has accepted."""
        raise SequantError(f"The issues of {self.location} have no states.")

    async def link(self, issue: Issue, url: str, title: str) -> None:
        """Show the pull request on the issue, once however often it is asked. A forge does that itself."""
        return

    def how_to_reopen(self, issue: Issue) -> str:
        return f"Reopen it at {issue.url}"
