"""What all trackers that stand apart from a forge have in common: keys, whose words count, our comments."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple
from urllib.parse import urlsplit

from sequant.analysis.visible import visible
from sequant.config import SETTINGS_PATH, Settings
from sequant.config.settings import TrackerStates
from sequant.integrations.forge import Note
from sequant.integrations.http import Api
from sequant.integrations.tracker import Comment, Edit, Labelling, Tracker
from sequant.integrations.vouching import is_past_vouch
from sequant.model.issue import Issue, IssueRef, has_label
from sequant.util.errors import UsageError, unknown_name
from sequant.util.files import refuse_if_too_large
from sequant.util.names import digest
from sequant.util.text import epoch_time, inert_markdown, one_line, shorten

# These trackers store no hidden text, and with a person's token a comment looks like that person's.
_SIGNATURE = re.compile(r"Posted by Sequant \(`([\w-]+)`\)")


class Person(NamedTuple):
    id: str
    name: str
    email: str | None
    kind: Literal["member", "outsider", "bot"]

    @property
    def login(self) -> str:
        """For messages, with what `trust.logins` takes."""
        return f"{one_line(self.name, 80)} ({self.email or self.id})"


class Found(NamedTuple):
    issue: Issue
    creator: Person | None
    created_at: str


class Remark(NamedTuple):
    id: str
    by: Person | None
    text: str
    created_at: str
    updated_at: str
    is_restricted: bool = False
    """Whether only some of the issue's readers see it."""


class Change(NamedTuple):
    part: Literal["title", "body", "label"]
    by: Person | None
    at: str
    label: str = ""
    """The one that was put on."""


class StandaloneTracker(Tracker):
    """A subclass makes the requests. Its accounts are not the forge's, so it cannot ask who may push."""

    has_keys = True
    trusted, untrusted = "is trusted", "is not trusted"
    longest_comment: ClassVar[int]
    why_not_trusted: ClassVar[str]

    def __init__(self, api: Api, settings: Settings, site: str | None) -> None:
        self._api, self._projects, self._trust = api, settings.tracker.projects, settings.trust
        self._site = site
        """What the URL of each of its issues starts with. None until that is known."""
        self._met: dict[str, tuple[Person, str]] = {}
        self.location = f"{', '.join(self._projects)} in {api.name}" if self._projects else api.name
        self.location += f" at {site}" if site else ""

    @abstractmethod
    async def _find(self, key: str, *, patiently: bool = True) -> Found | None: ...

    @abstractmethod
    async def _account(self) -> Person:
        """The token's own."""

    @abstractmethod
    async def _remarks(self, issue: Issue) -> list[Remark]:
        """Oldest first."""

    @abstractmethod
    async def _write(self, issue: Issue, markdown: str, replaced: Remark | None) -> None:
        """One try."""

    @abstractmethod
    async def _history(self, issue: Issue) -> list[Change]: ...

    @abstractmethod
    async def _states(self, project: str, kind: str | None = None) -> Mapping[str, bool] | None:
        """By name, whether each closes an issue of that `kind`. None if there is no such project."""

    async def _works_on(self, person: Person, project: str) -> bool:
        """Asked only about a member."""
        return True

    def _size(self, markdown: str) -> int:
        return len(markdown)

    def send_notices_to(self, notice: Callable[[str], None]) -> None:
        self._api.notice = notice

    def source_of(self, ref: IssueRef) -> str | None:
        if ref.is_link and self._site and not ref.text.lower().startswith(f"{self._site.lower()}/"):
            return None
        return (
            ref.key if ref.key and project_of(ref.key) in (self._projects or [project_of(ref.key)]) else None
        )

    async def load(self, sources: Sequence[str]) -> list[Issue]:
        answers = await asyncio.gather(*map(self._find, sources), return_exceptions=True)
        issues = []
        for key, found in zip(sources, answers, strict=True):
            if isinstance(found, BaseException):
                raise found
            issue = self._require(key, found).issue
            if issue.name != key:
                hint = f"Go on with: sequant run {issue.name}"
                raise UsageError(f"Issue {key} has moved to {issue.url}.", code="issue_moved", hint=hint)
            refuse_if_too_large(len(issue.body.encode(errors="replace")), f"Issue {key}")
            issues.append(issue)
        return issues

    async def reload(self, issue: Issue, *, patiently: bool) -> Issue | None:
        found = await self._find(issue.source, patiently=patiently)
        return found.issue if found and found.issue.name == issue.name else None

    async def is_closed(self, source: str) -> bool:
        """Also for one that has another key by now."""
        return self._require(source, await self._find(source)).issue.closed

    async def comments(self, issue: Issue, note: Note) -> list[str]:
        heard = []
        for remark in await self._theirs(issue):
            who = remark.by.login if remark.by else "a deleted account"
            left_out = f"Left out what {who} wrote"
            if why := await self._why_left_out(issue, remark):
                note("comment_left_out", f"{left_out} in a comment on the issue: {why}.")
                continue
            if (shown := visible(remark.text)) != remark.text:
                note("comment_left_out", f"{left_out} inside an HTML comment or the like: no reader sees it.")
            heard += [shown] if shown.strip() else []
        return heard

    async def trusted_comments(self, issue: Issue) -> list[Comment]:
        return [
            Comment(re.sub(r"\W", "", it.id), visible(it.text), it.created_at)
            for it in await self._theirs(issue)
            if it.by and it.by.kind != "bot" and not it.is_restricted
            if await self._trusts(it.by, project_of(issue.name))
        ]

    async def comment(self, issue: Issue, key: str, text: str) -> None:
        limit = self.longest_comment
        while self._size(signed := _signed(key, shorten(text, limit))) > self.longest_comment:
            limit = limit * 3 // 4

        async def attempt() -> None:
            own = await self._own(issue, key)
            if not own or own.text != signed:
                await self._write(issue, signed, own)

        await self._api.patiently(attempt)

    async def has_comment(self, issue: Issue, key: str) -> bool:
        return bool(await self._own(issue, key))

    def is_own_outage(self, error_code: str | None) -> bool:
        return self._api.is_outage(error_code)

    async def last_labelling(self, issue: Issue, label: str) -> Labelling | None:
        """A history does not list the labels that an issue was created with."""
        changes = [it for it in await self._history(issue) if it.label.casefold() == label.casefold()]
        if changes:
            _, by, at, _ = max(changes, key=lambda it: epoch_time(it.at))
        else:
            now, by, at = self._require(issue.source, await self._find(issue.source))
            if not has_label(now, label):
                return None
        return Labelling(label=label, by=self._meet(by, issue), at=at)

    async def edits_since(self, issue: Issue, time: str) -> list[Edit] | None:
        return [
            Edit(it.part, self._meet(it.by, issue), it.at)
            for it in await self._history(issue)
            if it.part != "label" and epoch_time(it.at) >= epoch_time(time)
        ]

    async def trusts(self, login: str) -> bool:
        """For one whom `last_labelling` or `edits_since` has named."""
        return login in self._met and await self._trusts(*self._met[login])

    async def check_access(self) -> str:
        login = (await self._account()).login
        for project in self._projects:
            await self._require_states(project)
        scope = ", ".join(self._projects) or "every issue that it sees; tracker.projects narrows that"
        return f"logged in to {self._site or self._api.url} as {login}, for {scope}"

    async def check_states(self, issues: Sequence[Issue], states: TrackerStates) -> None:
        places = [(project_of(it.name), it.kind) for it in issues] or [(it, None) for it in self._projects]
        for project, kind in dict.fromkeys(places):
            known = await self._require_states(project, kind)
            closes = {name.casefold(): is_closed for name, is_closed in known.items()}
            for key, state in states.model_dump(exclude_none=True).items():
                where = f"tracker.states.{key} of {SETTINGS_PATH}"
                if state.casefold() not in closes:
                    raise unknown_name("state", state, known, where=f"{where}, for {project}")
                if closes[state.casefold()] and key != "merged":
                    message = f"The state '{state}' in {where} closes an issue, which would stop its run."
                    still_open = ", ".join(name for name in known if not known[name])
                    raise UsageError(message, code="settings", hint=f"Choose from: {still_open}.")

    def _require(self, key: str, found: Found | None) -> Found:
        if not found:
            message = f"There is no issue {key} in {self.location}, or {self._token} may not see it."
            raise UsageError(message, code="unknown_issue", hint="Check the login with: sequant doctor")
        return found

    async def _require_states(self, project: str, kind: str | None = None) -> Mapping[str, bool]:
        if (states := await self._states(project, kind)) is None:
            message = (
                f"{self._api.name} has nothing under the key {project}, or {self._token} may not see it."
            )
            raise UsageError(
                message, code="unknown_project", hint=f"Check tracker.projects in {SETTINGS_PATH}."
            )
        return states

    @property
    def _token(self) -> str:
        return " with ".join(self._api.variables)

    async def _theirs(self, issue: Issue) -> list[Remark]:
        return [it for it in await self._remarks(issue) if it.text.strip() and not _SIGNATURE.match(it.text)]

    async def _own(self, issue: Issue, key: str) -> Remark | None:
        """Anyone can write our signature, so the author counts too."""
        for remark in await self._remarks(issue):
            signature = _SIGNATURE.match(remark.text)
            is_signed = signature and signature[1] == _shown(key)
            if is_signed and remark.by and remark.by.id == (await self._account()).id:
                return remark
        return None

    async def _why_left_out(self, issue: Issue, remark: Remark) -> str | None:
        if remark.is_restricted:
            return "only some of the issue's readers may see it"
        if not (by := remark.by):
            return "nothing shows that their words count"
        if by.kind == "bot":
            is_named = _is_among(self._trust.bots, by.id, by.name)
            return None if is_named else "trust.bots does not name that bot"
        is_author = by.id == issue.author
        is_later = is_past_vouch(issue, remark.updated_at)
        if (is_author and not is_later) or await self._trusts(by, project_of(issue.name)):
            return None
        rest = "it is newer than the label" if is_author else "trust.logins does not name them"
        return f"{self.why_not_trusted}, and {rest}"

    async def _trusts(self, person: Person, project: str) -> bool:
        """Never by name, which anyone may change to a trusted one."""
        if _is_among(self._trust.logins, person.id, person.email):
            return True
        return person.kind == "member" and await self._works_on(person, project)

    def _meet(self, person: Person | None, issue: Issue) -> str | None:
        if not person:
            return None
        self._met[person.login] = person, project_of(issue.name)
        return person.login


def project_of(key: str) -> str:
    return key.rpartition("-")[0]


def require_encrypted(url: str, key: str) -> str:
    """These services are on the internet, where a token must not travel in the clear."""
    if url.startswith("http:") and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        message = f"{key} in {SETTINGS_PATH} is {url}, to which the token would go unencrypted."
        raise UsageError(message, code="settings", hint="Start it with https://.", metadata={"key": key})
    return url


def _signed(key: str, markdown: str) -> str:
    return f"Posted by Sequant (`{_shown(key)}`)\n\n{inert_markdown(markdown)}".strip()


def _shown(key: str) -> str:
    return key if re.fullmatch(r"[a-z-]{1,30}", key) else digest(key)


def _is_among(names: Sequence[str], *own: str | None) -> bool:
    return not {it.casefold() for it in names}.isdisjoint(it.casefold() for it in own if it)
