"""Whose words count on a GitHub repository, and which are our own."""

import asyncio
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from sequant.config.settings import TrustSettings
from sequant.integrations.github.api import Gh, GitHubError

_BOT = "[bot]"
# REST gives Copilot's reviews one login, and the comments in them another.
_SAME_BOT = {"copilot": "copilot-pull-request-reviewer"}


class People:
    def __init__(self, gh: Gh, repo: str, trust: TrustSettings) -> None:
        self._gh, self._repo = gh, repo
        self._logins = {login.lower().removeprefix("@") for login in trust.logins}
        self._bots = set(map(_bot_name, trust.bots))
        self.own_login: str | None = None
        self._writers: dict[str, bool] = {}
        self.may_ask = True
        """Whether GitHub tells this token who may push. Until it has refused, that is assumed."""

    async def trusted(self, items: Iterable[Any], *, also: str | None = None) -> list[Any]:
        """The comments or reviews of those who may push, of those whom `trust` names, and of `also`."""
        signed = [item for item in items if item["user"]]
        named = [author_of(item) == also or self._is_named(item) for item in signed]
        unknown = {
            it["user"]["login"] for it, known in zip(signed, named, strict=True) if not (known or is_bot(it))
        }
        await asyncio.gather(*map(self._look_up, unknown - self._writers.keys()))
        return [it for it, known in zip(signed, named, strict=True) if known or self._may_push(it)]

    async def trusts(self, user: Any) -> bool:
        """For an account as GitHub gives it, which is None once it is deleted."""
        return bool(await self.trusted([{"user": user}]))

    async def is_own(self, comment: Any) -> bool:
        """Anyone can write our marker, so the author counts too."""
        if self.own_login is None:
            try:
                self.own_login = (await self._gh.get("user"))["login"]
            except GitHubError as error:
                if error.metadata.get("status") != 403:
                    raise
                # An app's token, such as a CI job's, may not ask who it is.
                return (author_of(comment) or "").endswith(_BOT)
        return author_of(comment) == self.own_login

    def _is_named(self, item: Any) -> bool:
        login = item["user"]["login"].lower()
        if item.get("author_association") == "OWNER" or login in self._logins:
            return True
        # A person may have a bot's name, but for its suffix.
        return _kind(item) != "User" and _bot_name(login) in self._bots

    def _may_push(self, item: Any) -> bool:
        return not is_bot(item) and self._writers[item["user"]["login"]]

    async def _look_up(self, login: str) -> None:
        route, permission = f"{self._repo}/collaborators/{quote(login, safe='')}/permission", None
        try:
            if self.may_ask:
                permission = (await self._gh.get(route))["permission"]
        except GitHubError as error:
            if error.metadata.get("status") not in (403, 404):
                raise
            if error.metadata["status"] == 403:
                self.may_ask = False
                self._gh.notice(
                    "GitHub does not tell this token who may push, so nobody is taken to. "
                    "Name those whose words count in the setting trust.logins."
                )
        self._writers[login] = permission in ("admin", "maintain", "write")


def author_of(item: Any) -> str | None:
    return str(item["user"]["login"]) if item["user"] else None


def is_bot(item: Any) -> bool:
    """GraphQL leaves the suffix off a bot's login, so a query must ask for the author's `__typename`."""
    return _kind(item) == "Bot"


def with_rest_login(item: Any) -> Any:
    """GraphQL gives a bot's login without its suffix, which makes it a login that a person may have."""
    user = item["user"] or {}
    if user.get("__typename") != "Bot":
        return item
    return item | {"user": user | {"login": f"{user['login'].removesuffix('[bot]')}[bot]"}}


def _kind(item: Any) -> str | None:
    user = item["user"] or {}
    return "Bot" if user.get("login", "").endswith(_BOT) else user.get("type") or user.get("__typename")


def _bot_name(login: str) -> str:
    name = login.lower().removeprefix("@").removesuffix(_BOT)
    return _SAME_BOT.get(name, name)
