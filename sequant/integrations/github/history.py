"""Who has labelled an issue, and who has changed its text since."""

from typing import Any

from sequant.integrations.github.checks import if_allowed
from sequant.integrations.github.client import GitHub
from sequant.integrations.github.people import with_rest_login
from sequant.integrations.github.voices import Voices
from sequant.integrations.tracker import Edit, Labelling
from sequant.util.text import epoch_time


async def last_labelling(github: GitHub, number: int, label: str) -> Labelling | None:
    events = [it for it in await _events(github, number, "labeled") if _is_named(it["label"], label)]
    if not events:
        return None
    last = max(reversed(events), key=lambda it: it["created_at"])
    return Labelling(label=label, by=(last["actor"] or {}).get("login"), at=last["created_at"])


async def edits_since(github: GitHub, number: int, time: str) -> list[Edit] | None:
    """GitHub counts whole seconds, so an edit in the same one is taken to be later."""
    voices = Voices(github, "issue", number, lambda *_: None)
    reading = voices.nodes("userContentEdits", "editedAt editor { login __typename }")
    if (versions := await if_allowed(voices.note, "its edits", reading)) is None:
        return None
    edits = [Edit("body", _login(it["editor"]), it["editedAt"]) for it in versions]
    renames = await _events(github, number, "renamed")
    edits += [Edit("title", _login(it["actor"]), it["created_at"]) for it in renames]
    return [edit for edit in edits if epoch_time(edit.at) >= epoch_time(time)]


async def _events(github: GitHub, number: int, kind: str) -> list[Any]:
    events = await github.api.get_all(f"{github.route}/issues/{number}/events")
    return [event for event in events if event["event"] == kind]


def _is_named(label: Any, name: str) -> bool:
    return bool(label["name"].casefold() == name.casefold())


def _login(user: Any) -> str | None:
    return with_rest_login({"user": user})["user"]["login"] if user else None
