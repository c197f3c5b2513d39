"""Issues on GitHub."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self
from urllib.parse import quote

from sequant.analysis.visible import visible
from sequant.config import Settings
from sequant.integrations.forge import Forge, Note
from sequant.integrations.github import attachments, history
from sequant.integrations.github.api import GitHubError
from sequant.integrations.github.client import GitHub
from sequant.integrations.github.forge import GitHubForge
from sequant.integrations.github.people import author_of, is_bot
from sequant.integrations.github.voices import Voices
from sequant.integrations.tracker import Comment, Edit, Labelling, Tracker
from sequant.integrations.vouching import is_past_vouch
from sequant.model.issue import Issue, IssueRef
from sequant.util.errors import SequantError, UsageError
from sequant.util.files import refuse_if_too_large
from sequant.util.names import digest

_WORTH_LISTING = 4
_JUST_LOADED_SECONDS = 10
_WHERE = "in a comment on the issue"


class GitHubTracker(Tracker):
    def __init__(self, github: GitHub) -> None:
        self._github, self._api, self._repo = github, github.api, github.route
        self.location = github.home.slug
        self._just_loaded: dict[str, tuple[Issue, float]] = {}
        self._blocked: set[str] = set()
        self._nodes: dict[str, str | None] = {}

    @classmethod
    async def connect(cls, settings: Settings, forge: Forge | None) -> Self | None:
        return cls(forge.github) if isinstance(forge, GitHubForge) else None

    def source_of(self, ref: IssueRef) -> str | None:
        return ref.number if ref.number and not ref.is_link else self._github.number_in(ref.text)

    async def load(self, sources: Sequence[str]) -> list[Issue]:
        listed = {}
        if len(sources) >= _WORTH_LISTING:
            pages = 1 + len(sources) // 50
            listed = {
                str(i["number"]): i for i in await self._api.get_all(f"{self._repo}/issues", most_pages=pages)
            }
        missing = [number for number in sources if number not in listed]
        fetched = await asyncio.gather(*map(self._fetch, missing), return_exceptions=True)
        for failure in (item for item in fetched if isinstance(item, BaseException)):
            raise failure
        listed.update(zip(missing, fetched, strict=True))
        return await self._issues({number: listed[number] for number in sources})

    async def reload(self, issue: Issue, *, patiently: bool) -> Issue | None:
        """The runs that start at once make do with what was loaded for them. One that has queued asks."""
        loaded, at = self._just_loaded.pop(issue.source, (None, 0))
        if loaded and time.monotonic() - at < _JUST_LOADED_SECONDS:
            return loaded
        self._just_loaded.clear()
        route = f"{self._repo}/issues/{issue.source}"
        try:
            item = await (self._api.get(route) if patiently else self._api.once("GET", route))
        except GitHubError as error:
            if error.metadata.get("status") in (404, 410):
                return None
            raise
        if not self._is_here(item):
            await self._github.check_access()
            return None
        return self._issue(item)

    async def is_closed(self, source: str) -> bool:
        """For an issue or a pull request."""
        return bool((await self._fetch(source))["state"] == "closed")

    async def labelled(self, labels: Sequence[str]) -> list[Issue]:
        return await self._issues(await self._list(labels))

    async def activity(self, label: str) -> dict[str, str]:
        """GitHub counts whole seconds, so the time alone might miss a change."""
        parts = ("updated_at", "comments", "title", "body")
        return {name: digest(*map(item.get, parts)) for name, item in (await self._list([label])).items()}

    async def trusted_comments(self, issue: Issue) -> list[Comment]:
        voices = Voices(self._github, "issue", int(issue.name), lambda *_: None)
        people = [it for it in await self._github.comments.others(voices.number) if not is_bot(it)]
        heard = await voices.heard(await voices.marked("comments", people), _WHERE)
        return [
            Comment(str(it["id"]), visible(it["body"]), it.get("created_at") or it["updated_at"])
            for it in heard
        ]

    async def blockers(self, issue: Issue) -> list[str]:
        route = f"{self._repo}/issues/{issue.source}/dependencies/blocked_by"
        related = await self._api.get_all(route) if issue.source in self._blocked else []
        return [*await super().blockers(issue), *(it["html_url"] for it in related if it["state"] == "open")]

    async def comments(self, issue: Issue, note: Note) -> list[str]:
        voices = Voices(self._github, "issue", int(issue.name), note)
        said = await voices.marked("comments", await self._github.comments.others(voices.number))
        heard = await voices.heard(said, _WHERE, also=issue.author)
        if later := [it for it in heard if is_past_vouch(issue, it.get("updated_at"))]:
            trusted = await self._github.people.trusted(later)
            for comment in (it for it in later if it not in trusted):
                voices.leave_out(comment, _WHERE, "they may not push, and it is newer than the label")
                heard.remove(comment)
        for comment in (it for it in said if not it["isMinimized"] and visible(it["body"]) != it["body"]):
            if comment in heard or not visible(comment["body"]).strip():
                voices.leave_out(comment, "inside an HTML comment or the like", "no reader sees it")
        return [visible(comment["body"]) for comment in heard]

    async def comment(self, issue: Issue, key: str, text: str) -> Issue | None:
        comments, number = self._github.comments, int(issue.name)
        now = await comments.put(number, key, text, issue_node=self._nodes.get(issue.name))
        if not (now and self._is_here(now)):
            return None
        comments.note_count(number, now["comments"]["totalCount"])
        labels = tuple(label["name"] for label in now["labels"]["nodes"])
        return replace(
            issue, title=now["title"], body=_body(now), revision="", labels=labels, closed=now["closed"]
        )

    async def has_comment(self, issue: Issue, key: str) -> bool:
        return bool(await self._github.comments.own(int(issue.name), key))

    def is_own_outage(self, error_code: str | None) -> bool:
        return error_code in (GitHubError.default_code, "github_rate_limit", "gh_login")

    async def attachment(self, issue: Issue, address: str, most_bytes: int) -> bytes:
        return await attachments.download(self._github, issue.number, address, most_bytes)

    async def last_labelling(self, issue: Issue, label: str) -> Labelling | None:
        return await history.last_labelling(self._github, int(issue.name), label)

    async def edits_since(self, issue: Issue, time: str) -> list[Edit] | None:
        return await history.edits_since(self._github, int(issue.name), time)

    async def trusts(self, login: str) -> bool:
        return await self._github.people.trusts({"login": login, "type": "User"})

    def how_to_reopen(self, issue: Issue) -> str:
        return f"Reopen it with: gh issue reopen {issue.name}"

    async def _list(self, labels: Sequence[str]) -> dict[str, Any]:
        route = f"{self._repo}/issues?labels={quote(','.join(labels), safe='')}&direction=asc"
        return {str(it["number"]): it for it in await self._api.get_all(route) if "pull_request" not in it}

    async def _fetch(self, number: str) -> Any:
        try:
            return await self._api.get(f"{self._repo}/issues/{number}")
        except SequantError as error:
            if error.metadata.get("status") not in (404, 410):
                raise
        try:
            parent = (await self._api.get(self._repo)).get("parent")
        except GitHubError:
            message = f"{self.location} does not exist on {self._api.host}, or your login cannot see it."
            raise UsageError(message, code="unknown_repository", hint="Check with: gh auth status") from None
        hint = "List the open ones with: gh issue list"
        if parent:
            hint = f"If it is in the parent of this fork: git remote add upstream {parent['clone_url']}"
        raise UsageError(f"{self.location} has no issue #{number}.", code="unknown_issue", hint=hint)

    async def _issues(self, by_number: dict[str, Any]) -> list[Issue]:
        for number, item in by_number.items():
            if not self._is_here(item):
                await self._github.check_access()
                message = f"Issue #{number} has moved to {item['html_url']}."
                raise UsageError(message, code="issue_moved", hint="Run it in a clone of that repository.")
        issues = [self._issue(item) for item in by_number.values()]
        self._just_loaded |= {issue.source: (issue, time.monotonic()) for issue in issues}
        return issues

    def _is_here(self, item: Any) -> bool:
        return f"/{self.location}/".lower() in item["html_url"].lower()

    def _issue(self, item: Any) -> Issue:
        name, body = str(item["number"]), _body(item)
        if "pull_request" in item:
            hint = "Give the number of the issue that it is about."
            raise UsageError(f"#{name} is a pull request, not an issue.", code="not_an_issue", hint=hint)
        refuse_if_too_large(len(body.encode(errors="replace")), f"Issue #{name}")
        self._github.comments.note_count(item["number"], item["comments"])
        self._nodes[name] = item.get("node_id")
        if (item.get("issue_dependencies_summary") or {}).get("blocked_by"):
            self._blocked.add(name)
        return Issue(
            name=name,
            title=item["title"],
            body=body,
            source=name,
            number=item["number"],
            url=item["html_url"],
            labels=tuple(label["name"] for label in item["labels"]),
            kind=(item.get("type") or {}).get("name"),
            author=author_of(item),
            closed=item["state"] == "closed",
        )


def _body(item: Any) -> str:
    return str(item["body"] or "").replace("\r\n", "\n")
