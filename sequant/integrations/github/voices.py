"""Which of the things said on an issue or a pull request reach an agent. The rest are named."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from sequant.analysis.visible import visible
from sequant.integrations.forge import Note
from sequant.integrations.github.checks import if_allowed
from sequant.integrations.github.client import GitHub
from sequant.integrations.github.people import author_of

_LIST = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { %s(number: $number) {
    %s(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes { %s } }
  } }
}"""


@dataclass(frozen=True)
class Voices:
    github: GitHub
    on: Literal["issue", "pullRequest"]
    number: int
    note: Note

    async def heard(self, items: Iterable[Any], where: str, *, also: str | None = None) -> list[Any]:
        """Those that are not hidden, by trusted accounts and by `also`."""
        said = [item for item in items if visible(item["body"] or "").strip()]
        trusted = await self.github.people.trusted(said, also=also)
        heard = [item for item in trusted if not item.get("isMinimized")]
        for item in (item for item in said if item not in heard):
            if item.get("isMinimized"):
                why = "it is hidden"
            elif (author_of(item) or "").endswith("[bot]"):
                why = "trust.bots does not name that bot"
            else:
                why = "they may not push, and trust.logins does not name them"
            self.leave_out(item, where, why)
        return heard

    def leave_out(self, item: Any, where: str, why: str) -> None:
        code = "comment_left_out" if self.on == "issue" else "feedback_left_out"
        self.note(code, f"Left out what {author_of(item) or 'a deleted account'} wrote {where}: {why}.")

    async def marked(self, field: str, items: list[Any]) -> list[Any]:
        """With `isMinimized`, which REST gives only for comments, and only on newer servers."""
        if all("minimized" in item or not item["body"] for item in items):
            return [item | {"isMinimized": item.get("minimized")} for item in items]
        reading = self.nodes(field, "databaseId isMinimized")
        nodes = await if_allowed(self.note, f"knowing which {field} are hidden", reading)
        hidden = {node["databaseId"] for node in nodes or [] if node["isMinimized"]}
        return [item | {"isMinimized": item.get("id") in hidden} for item in items]

    async def nodes(self, field: str, selection: str) -> list[Any]:
        """Every page of one of its lists in GraphQL."""
        query = _LIST % (self.on, field, selection)
        return await self.github.nodes(query, [self.on, field], number=self.number)
