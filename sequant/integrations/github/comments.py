"""The comments on an issue or a pull request. Ours carry a marker, by which they are found again."""

import contextlib
from typing import Any

from sequant.integrations.github.api import Gh
from sequant.integrations.github.people import People, author_of, with_rest_login
from sequant.integrations.markers import MARKER_START, key_in, marked, marker
from sequant.util.errors import SequantError

LONGEST_BODY = 65_536

_ADD_AND_LOOK = """
mutation($id: ID!, $body: String!) {
  addComment(input: {subjectId: $id, body: $body}) {
    commentEdge { node { id: databaseId body user: author { login __typename } } }
    subject { ... on Issue {
      title body closed html_url: url labels(first: 100) { nodes { name } } comments { totalCount }
    } }
  }
}"""


class Comments:
    def __init__(self, api: Gh, repo: str, people: People) -> None:
        self._api, self._repo, self._people = api, repo, people
        self._threads: dict[int, list[Any]] = {}

    def note_count(self, number: int, count: int) -> None:
        """Spares a request where there are none but those that we have. Anyone else's may have changed."""
        known = self._threads.get(number, [])
        if len(known) == count and all(comment["body"].startswith(MARKER_START) for comment in known):
            self._threads[number] = known
        else:
            self._threads.pop(number, None)

    async def others(self, number: int) -> list[Any]:
        return [it for it in await self._thread(number) if not it["body"].startswith(MARKER_START)]

    async def own_keys(self, number: int) -> list[str]:
        keyed = ((key_in(c["body"]), c) for c in await self._thread(number))
        return [key for key, comment in keyed if key and await self._people.is_own(comment)]

    async def own(self, number: int, key: str) -> list[Any]:
        keyed = (c for c in await self._thread(number) if c["body"].startswith(marker(key)))
        return [comment for comment in keyed if await self._people.is_own(comment)]

    async def put(self, number: int, key: str, text: str, *, issue_node: str | None = None) -> Any:
        """Given an issue's node id, a new comment goes by GraphQL, which returns the issue with it."""
        body = marked(key, text, LONGEST_BODY)

        async def attempt(node: str | None) -> Any:
            thread, mine, issue = await self._thread(number), await self.own(number, key), None
            self._threads.pop(number, None)  # After a failed write, the next attempt reads it.
            if not mine:
                added, issue = await self._add(number, body, node)
                thread.append(added)
                self._people.own_login = author_of(added)
            elif mine[0]["body"] != body:
                route = f"{self._repo}/issues/comments/{mine[0]['id']}"
                mine[0].update(await self._api.once("PATCH", route, {"body": body}))
            self._threads[number] = thread
            return issue

        if issue_node:
            # GraphQL has a quota of its own, and does not say whether to wait or to give up. REST does.
            with contextlib.suppress(SequantError):
                return await attempt(issue_node)
        return await self._api.patiently(lambda: attempt(None))

    async def _add(self, number: int, body: str, issue_node: str | None) -> tuple[Any, Any]:
        if not issue_node:
            route = f"{self._repo}/issues/{number}/comments"
            return await self._api.once("POST", route, {"body": body}), None
        request = {"query": _ADD_AND_LOOK, "variables": {"id": issue_node, "body": body}}
        reply = (await self._api.once("POST", "graphql", request))["data"]["addComment"]
        return with_rest_login(reply["commentEdge"]["node"]), reply["subject"]

    async def _thread(self, number: int) -> list[Any]:
        if number not in self._threads:
            self._threads[number] = await self._api.get_all(f"{self._repo}/issues/{number}/comments")
        return self._threads[number]
