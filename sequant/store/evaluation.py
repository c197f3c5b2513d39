"""What `sequant eval` keeps: its tasks and scores in the user's store, and each attempt's run apart."""

import json
import os
import shutil
from pathlib import Path
from typing import TypeVar

from sequant.model.evaluation import Attempt, Task
from sequant.store.runs import Cooldown, Store, new_run_id
from sequant.util.errors import UsageError
from sequant.util.json_form import from_json, to_json
from sequant.util.masking import mask_json

T = TypeVar("T")


class EvalStore:
    def __init__(self, store: Store) -> None:
        self._root = store.root / "eval"
        self.search_logs = self._root / "logs"

    def tasks(self) -> list[Task]:
        path = self._root / "tasks.json"
        return _read(list[Task], path) if path.exists() else []

    def save_tasks(self, tasks: list[Task]) -> None:
        _write(self._root / "tasks.json", tasks)

    def attempts(self) -> list[Attempt]:
        return [_read(Attempt, path) for path in sorted(self._root.glob("attempts/*/attempt.json"))]

    def folder(self, attempt: Attempt) -> Path:
        return self._root / "attempts" / attempt.name

    def save(self, attempt: Attempt) -> None:
        _write(self.folder(attempt) / "attempt.json", attempt)

    def set_aside(self, attempt: Attempt) -> None:
        """It no longer counts, and what it cost money to learn is still there."""
        if self.folder(attempt).exists():
            (self._root / "replaced").mkdir(exist_ok=True)
            shutil.move(self.folder(attempt), self._root / "replaced" / f"{attempt.name}-{new_run_id()}")


class AttemptStore(Store):
    """Holds one run and nothing of the answer. A quota is the account's, so cooldowns are the user's own."""

    def __init__(self, git_common_dir: Path, users: Store) -> None:
        super().__init__(git_common_dir)
        self._users = users

    def start_cooldown(self, account: str, cooldown: Cooldown) -> None:
        self._users.start_cooldown(account, cooldown)

    def cooldowns(self, now: float) -> dict[str, Cooldown]:
        return self._users.cooldowns(now)

    def end_cooldowns(self, *, even_before_reset: bool) -> None:
        self._users.end_cooldowns(even_before_reset=even_before_reset)


def _read(kind: type[T], path: Path) -> T:
    try:
        return from_json(kind, json.loads(path.read_bytes()))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        hint = "Delete it, and `sequant eval run` makes it again."
        raise UsageError(f"{path} is damaged.", code="store_unusable", hint=hint) from error


def _write(path: Path, value: object) -> None:
    """Whole or not at all, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        json.dump(mask_json(to_json(value)), file, indent=1)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
