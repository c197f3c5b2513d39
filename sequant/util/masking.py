"""Keeps credentials out of all that Sequant writes. What is learnt once is masked for the whole process."""

import json
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

MASK = "***"
SHORTEST_SECRET = 8

_CREDENTIAL_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSW(OR)?D|PASSPHRASE|(API|ACCESS|PRIVATE)[_-]?KEYS?)(?![A-Z])", re.IGNORECASE
)
_PLAIN_WORDS = re.compile(r"[A-Za-z]{1,20}(?:[_-][A-Za-z]{1,20})*")
_spellings: list[str] = []
_names: set[str] = set()


def names_a_credential(name: str) -> bool:
    return _CREDENTIAL_NAME.search(name) is not None


def learn(secret: str, *, shortest: int = SHORTEST_SECRET) -> None:
    """Mask `secret` from now on, also where it is escaped as JSON or printed a line at a time."""
    forms = {secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    forms.update(line.strip() for line in secret.splitlines())
    known = {*_spellings, *(form for form in forms if len(form) >= shortest and not _is_in_a_name(form))}
    _spellings[:] = sorted(known, key=len, reverse=True)


def forget(texts: set[str]) -> None:
    _spellings[:] = [spelling for spelling in _spellings if spelling not in texts]


def keep_readable(*names: str | None) -> None:
    """A password such as "postgres" that is part of a branch's or a file's name is no secret."""
    if new := set(filter(None, names)) - _names:
        _names.update(new)
        forget({spelling for spelling in _spellings if _is_in_a_name(spelling, new)})


def _is_in_a_name(text: str, names: set[str] = _names) -> bool:
    return bool(_PLAIN_WORDS.fullmatch(text)) and any(text in name for name in names)


def is_its_own_name(name: str, value: str) -> bool:
    """As in POSTGRES_PASSWORD=postgres, which hides nothing."""
    return value.upper() in name.upper().split("_")


def learn_environment(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if names_a_credential(name) and not is_its_own_name(name, value):
            learn(value)


def known_secrets() -> list[str]:
    return list(_spellings)


def without_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not names_a_credential(name)}


def without_logins(text: str) -> str:
    """The text with the name and password taken out of each http or https URL in it."""
    return re.sub(r"(?<=http://)[^/\s]*@|(?<=https://)[^/\s]*@", "", text)


def mask(text: str) -> str:
    for spelling in _spellings:
        text = text.replace(spelling, MASK)
    return text


def mask_json(value: Any) -> Any:
    return map_texts(mask, value)


def dump_masked(value: Any) -> str:
    """As JSON. Few values hold a secret, and one search of the whole text tells which."""
    text = json.dumps(value)
    has_secret = any(json.dumps(spelling)[1:-1] in text for spelling in _spellings)
    return json.dumps(mask_json(value)) if has_secret else text


def map_texts(change: Callable[[str], str], value: Any) -> Any:
    """The JSON value with each of its strings changed, keys included."""
    if isinstance(value, str) and not isinstance(value, Enum):
        return change(value)
    if isinstance(value, dict):
        return {map_texts(change, key): map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(change, item) for item in value]
    return value


class StreamMask:
    """Masks text that arrives in pieces, holding back an end that may be the start of a secret."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, piece: str) -> str:
        text = mask(self._held + piece)
        longest = len(_spellings[0]) if _spellings else 0
        safe = max(len(text) - longest, text.rfind("\n") + 1)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
