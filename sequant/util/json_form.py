"""Turns dataclasses into JSON values and back.

Not with pydantic, which `status` has no time to import, and which would refuse a stored value of a type
that a user's flow or driver got slightly wrong.
"""

import dataclasses
import re
from collections.abc import Callable
from enum import Enum
from fnmatch import fnmatchcase
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

from sequant.util.masking import MASK

T = TypeVar("T")
Json = dict[str, Any]


class CamelCase:
    """Marks a dataclass whose JSON keys are in camelCase."""


def omitted(default: T) -> T:
    """A field's default, which is left out of the JSON."""
    return dataclasses.field(default=default, metadata={"omitted": True})


def to_json(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    items = ((key, field, getattr(value, field.name)) for key, field in _fields(value.__class__).items())
    return {
        key: to_json(item) for key, field, item in items if not (field.metadata and item is field.default)
    }


def from_json(kind: type[T], saved: Any) -> T:
    """Keys that `kind` does not have are ignored."""
    value: T = _decoder(kind)(saved)  # type: ignore[arg-type]
    return value


@cache
def _fields(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    def key(name: str) -> str:
        return re.sub("_(.)", lambda match: match[1].upper(), name) if issubclass(kind, CamelCase) else name

    return {key(field.name): field for field in dataclasses.fields(kind)}


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin = get_origin(kind)
    if origin is UnionType and NoneType in get_args(kind):
        present = _decoder(get_args(kind)[0])
        return lambda saved: None if saved is None else present(saved)
    if origin in (list, tuple):
        item = _decoder(get_args(kind)[0])
        return lambda saved: origin(map(item, saved))
    if isinstance(kind, type) and issubclass(kind, Enum):
        values = [member.value for member in kind]
        return lambda saved: kind(_unmasked(saved, values))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        types: Json = {field.name: field.type for field in dataclasses.fields(kind)}
        parts = {key: (field.name, _decoder(types[field.name])) for key, field in _fields(kind).items()}

        def decode(saved: Json) -> Any:
            values = {}
            for key, item in saved.items():
                known = key if key in parts else _unmasked(key, [it for it in parts if it not in saved])
                if known in parts:
                    name, decode_item = parts[known]
                    values[name] = decode_item(item)
            return kind(**values)

        return decode
    return lambda saved: saved


def _unmasked(word: str, candidates: list[str]) -> str:
    """A short secret is masked wherever it stands, in our own keys and statuses too."""
    return next((it for it in candidates if MASK in word and fnmatchcase(it, word)), word)
