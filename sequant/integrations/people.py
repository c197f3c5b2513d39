"""Whose words count on a forge whose comments have a `body`, a `created_at` and an `updated_at`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from sequant.analysis.visible import visible
from sequant.config.settings import TrustSettings
from sequant.integrations.forge import Note
from sequant.integrations.tracker import Comment
from sequant.integrations.vouching import is_past_vouch
from sequant.model.issue import Issue

LeaveOut = Callable[[Any, str], None]
"""Given a comment and the reason, tells the user that no agent gets it."""


class People(ABC):
    forge: ClassVar[str]

    def __init__(self, trust: TrustSettings) -> None:
        self._logins, self._bots = (
            {name.lower().removeprefix("@") for name in names} for names in (trust.logins, trust.bots)
        )
        self._writers: dict[str, bool] = {}

    @abstractmethod
    def author_of(self, item: Any) -> str | None:
        """None if no account here answers for it."""

    @abstractmethod
    def is_bot(self, item: Any) -> bool: ...

    @abstractmethod
    async def own_login(self) -> str: ...

    @abstractmethod
    async def may_push(self, login: str) -> bool: ...

    def name_of(self, item: Any) -> str:
        return self.author_of(item) or "a deleted account"

    async def is_own(self, item: Any) -> bool:
        return self.author_of(item) == await self.own_login()

    async def may_speak_for_us(self, item: Any) -> bool:
        """Anyone can write our marker, but Sequant runs as a trusted account."""
        return await self.is_own(item) or await self.trusts(self.author_of(item))

    async def trusts(self, login: str | None) -> bool:
        if not (login := (login or "").lower()):
            return False
        if login in self._logins:
            return True
        if login not in self._writers:
            self._writers[login] = await self.may_push(login)
        return self._writers[login]

    async def heard(self, items: Iterable[Any], leave_out: LeaveOut, *, also: str | None = None) -> list[Any]:
        """Those by trusted people, by the bots that `trust` names, and by `also`."""
        heard = []
        for item in (item for item in items if visible(item["body"] or "").strip()):
            author = self.author_of(item)
            is_named = author and (author == also or author.lower() in self._bots | self._logins)
            if is_named or (not self.is_bot(item) and await self.trusts(author)):
                heard.append(item)
            elif self.is_bot(item):
                leave_out(item, "trust.bots does not name that bot")
            else:
                why = f"{self.forge} does not show that they may push, and trust.logins does not name them"
                leave_out(item, why)
        return heard

    async def discussion(self, issue: Issue, said: list[Any], note: Note) -> list[str]:
        """`Tracker.comments`, from all that others have `said` on the issue."""

        def leave_out(item: Any, why: str, where: str = "in a comment on the issue") -> None:
            note("comment_left_out", self.left_out(item, where, why))

        heard = await self.heard(said, leave_out, also=issue.author)
        if later := [it for it in heard if is_past_vouch(issue, it["updated_at"])]:
            why = "they may not push, and it is newer than the label"
            trusted = await self.heard(later, lambda item, _: leave_out(item, why))
            heard = [it for it in heard if it in trusted or it not in later]
        for comment in (it for it in said if visible(it["body"]) != it["body"]):
            if comment in heard or not visible(comment["body"]).strip():
                leave_out(comment, "no reader sees it", "inside an HTML comment or the like")
        return [visible(comment["body"]) for comment in heard]

    async def commands(self, said: list[Any]) -> list[Comment]:
        """`Tracker.trusted_comments`, from the same."""
        heard = (it for it in await self.heard(said, lambda item, why: None) if not self.is_bot(it))
        return [Comment(str(it["id"]), visible(it["body"]), it["created_at"]) for it in heard]

    def left_out(self, item: Any, where: str, why: str) -> str:
        return f"Left out what {self.name_of(item)} wrote {where}: {why}."
