"""Runs, their journals and messages, and agents' cooldowns. Kept light: `status` imports it."""

import json
import os
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sequant.model.issue import IssueRef
from sequant.model.record import RecordedError, RunRecord, RunRequest, StoredRun
from sequant.store.database import connect
from sequant.store.locks import IssueLock
from sequant.util.errors import UsageError
from sequant.util.json_form import from_json, to_json
from sequant.util.masking import dump_masked
from sequant.util.names import digest

_NEWEST_FIELD = '"prSeenAt": '
"""A record without it was stored by an earlier release, and is given the fields that it lacks."""
_LATEST = "number IN (SELECT max(number) FROM runs GROUP BY issue)"


class Cooldown(NamedTuple):
    """An account that is out of quota or logged out, and so gets no calls."""

    until: float | None
    error: RecordedError


class Store:
    """Sequant's state in `<git common dir>/sequant/`: one SQLite file, locks, and a folder for each run."""

    def __init__(self, git_common_dir: Path) -> None:
        self.root = git_common_dir / "sequant"
        self._path = self.root / "state.db"
        self._connection: sqlite3.Connection | None = None

    @property
    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self.root.mkdir(exist_ok=True)
            self._connection = connect(self._path)
        return self._connection

    def require_usable(self) -> None:
        """Raises unless a run could be kept here. It makes nothing."""
        for place in (self.root.parent, self.root, self._path):
            if place.exists() and not os.access(place, os.W_OK):
                raise UsageError(
                    f"{place} is not writable, and a run keeps its branch and its state there.",
                    code="store_unusable",
                    hint="Make it writable, or start Sequant in a clone that is.",
                )
        self._read("SELECT 1 FROM runs LIMIT 1")

    def notes_on(self, worktree: Path) -> Path:
        """The folder of this machine's notes on a worktree, which outlast any one run."""
        return self.root / "worktrees" / digest(str(worktree))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def folder(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def lock(self, issue: str) -> IssueLock:
        return IssueLock(self.root / "locks" / f"{issue}.lock")

    def latest(self, issue: str) -> StoredRun | None:
        return next(iter(self._runs("issue = ? ORDER BY number DESC LIMIT 1", issue)), None)

    def find(self, reference: str) -> StoredRun:
        """The latest run of the issue that a user means."""
        names = IssueRef.parse(reference).names
        for name in names:
            run = self.latest(name)
            # A name with folders in it may as well be the stem of another file.
            if run and (name not in names[1:-1] or Path(run.request.source).name == Path(reference).name):
                return run
        raise no_run_of(reference)

    def latest_runs(self) -> list[StoredRun]:
        return self._runs(f"{_LATEST} ORDER BY number")

    def latest_records(self) -> list[str]:
        """The records of `latest_runs`, as JSON."""
        rows = self._read(f"SELECT id, status, record FROM runs WHERE {_LATEST} ORDER BY number")
        return [
            dump_masked(to_json(self._runs("id = ?", run_id)[0].record))
            if status == "running" or _NEWEST_FIELD not in record
            else record
            for run_id, status, record in rows
        ]

    def unsettled_issues(self) -> list[str]:
        """Those whose latest run may go on, or has a pull request that is not known to have ended."""
        query = f"""SELECT issue FROM runs WHERE {_LATEST} AND (
            status IN ('running', 'interrupted', 'parked') OR json_extract(record, '$.pr') IS NOT NULL
            AND coalesce(json_extract(record, '$.prState'), 'open') IN ('open', 'draft')
        ) ORDER BY number"""
        return [issue for (issue,) in self._read(query)]

    def runs_merged_between(self, start: str, end: str) -> list[str]:
        """The ids of all runs of the issues whose pull request was seen to be merged in that time."""
        query = f"""SELECT id FROM runs WHERE issue IN (
            SELECT issue FROM runs WHERE {_LATEST} AND status != 'running'
            AND json_extract(record, '$.prState') = 'merged'
            AND json_extract(record, '$.prSeenAt') BETWEEN ? AND ?
        )"""
        return [run_id for (run_id,) in self._read(query, start, end)]

    def all_runs(self) -> list[StoredRun]:
        return self._runs("true ORDER BY number")

    def live_runs(self) -> list[StoredRun]:
        """Those that were running when last saved, and so also those that a kill has interrupted."""
        return self._runs("status = 'running' ORDER BY number")

    def run(self, run_id: str) -> StoredRun | None:
        return next(iter(self._runs("id = ?", run_id)), None)

    def version(self) -> int | None:
        """Changes whenever another connection has written. None while nothing is stored."""
        if not self._path.exists():
            self.close()
        return next((version for (version,) in self._read("PRAGMA data_version")), None)

    def checksums(self) -> dict[str, int]:
        """By its id, oldest first, a number that changes with each run's record. Nothing is decoded."""
        rows = self._read("SELECT id, CAST(record AS BLOB) FROM runs ORDER BY number")
        return {run_id: hash(record) for run_id, record in rows}

    def save_runs(self, runs: Iterable[StoredRun]) -> None:
        with self._database as database:
            database.executemany(
                """INSERT INTO runs (id, issue, status, request, record) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET status = ?3, request = ?4, record = ?5,
                                                  abort_asked = abort_asked AND ?3 = 'running'""",
                map(_row, runs),
            )

    def ask_abort(self, run_id: str, asked: bool = True) -> None:
        self._write("UPDATE runs SET abort_asked = ?1 WHERE id = ?2 AND abort_asked != ?1", asked, run_id)

    def aborts_asked(self) -> list[str]:
        return [run_id for (run_id,) in self._read("SELECT id FROM runs WHERE abort_asked")]

    def journal(self, run_id: str) -> dict[str, Any]:
        rows = self._read("SELECT key, value FROM journal WHERE run = ? ORDER BY rowid", run_id)
        return {key: json.loads(value) for key, value in rows}

    def add_to_journal(self, run_id: str, entries: Mapping[str, Any]) -> None:
        with self._database as database:
            database.executemany(
                "INSERT INTO journal VALUES (?1, ?2, ?3) ON CONFLICT (run, key) DO UPDATE SET value = ?3",
                [(run_id, key, json.dumps(value)) for key, value in entries.items()],
            )

    def send(self, run_id: str, name: str, value: Any) -> None:
        self._write(
            "INSERT INTO messages (run, name, value) VALUES (?, ?, ?)", run_id, name, dump_masked(value)
        )

    def all_messages(self, run_id: str) -> list[tuple[str, Any]]:
        rows = self._read("SELECT name, value FROM messages WHERE run = ? ORDER BY number", run_id)
        return [(name, json.loads(value)) for name, value in rows]

    def take_in(
        self, run: StoredRun, journal: Mapping[str, Any], messages: Iterable[tuple[str, Any]]
    ) -> None:
        """Make a run from another machine its issue's latest. A message that only this clone has is kept."""
        ours, theirs = self.all_messages(run.id), list(messages)
        with self._database as database:
            database.execute("DELETE FROM runs WHERE id = ? AND issue = ?", (run.id, run.issue))
            database.execute(
                "INSERT INTO runs (id, issue, status, request, record) VALUES (?, ?, ?, ?, ?)",
                _row(run),
            )
            for table in ("journal", "messages"):
                database.execute(f"DELETE FROM {table} WHERE run = ?", (run.id,))
            database.executemany(
                "INSERT INTO journal VALUES (?, ?, ?)",
                [(run.id, key, json.dumps(value)) for key, value in journal.items()],
            )
            for message in theirs:
                if message in ours:
                    ours.remove(message)
            database.executemany(
                "INSERT INTO messages (run, name, value) VALUES (?, ?, ?)",
                [(run.id, name, dump_masked(value)) for name, value in (*theirs, *ours)],
            )

    def start_cooldown(self, account: str, cooldown: Cooldown) -> None:
        row = account, cooldown.until, dump_masked(to_json(cooldown.error))
        self._write("INSERT OR REPLACE INTO closed_agents VALUES (?, ?, ?)", *row)

    def cooldowns(self, now: float) -> dict[str, Cooldown]:
        """By account, those that have not ended."""
        query = "SELECT account, until, error FROM closed_agents WHERE until IS NULL OR until > ?"
        return {
            account: Cooldown(until, from_json(RecordedError, json.loads(error)))
            for account, until, error in self._read(query, now)
        }

    def end_cooldowns(self, *, even_before_reset: bool) -> None:
        self._write("DELETE FROM closed_agents WHERE until IS NULL OR ?", even_before_reset)

    def _runs(self, condition: str, *values: object) -> list[StoredRun]:
        runs = []
        for run_id, issue, status, request, record in self._read(
            f"SELECT id, issue, status, request, record FROM runs WHERE {condition}", *values
        ):
            if status == "running" and not self.lock(issue).is_held():
                # The run may have ended since the row was read.
                ((status, record),) = self._read("SELECT status, record FROM runs WHERE id = ?", run_id)
                status = "interrupted" if status == "running" else status
            asked = from_json(RunRequest, json.loads(request))
            runs.append(
                StoredRun(run_id, issue, asked, from_json(RunRecord, json.loads(record) | {"status": status}))
            )
        return runs

    def _read(self, query: str, *values: object) -> list[Any]:
        return self._database.execute(query, values).fetchall() if self._path.exists() else []

    def _write(self, statement: str, *values: object) -> None:
        with self._database as database:
            database.execute(statement, values)


def _row(run: StoredRun) -> tuple[str, ...]:
    request, record = (dump_masked(to_json(part)) for part in (run.request, run.record))
    return run.id, run.issue, run.status.value, request, record


def no_run_of(asked: str) -> UsageError:
    return UsageError(
        f"Sequant has no run of '{asked}' here.", code="unknown_issue", hint="See: sequant status"
    )


def new_run_id() -> str:
    return os.urandom(6).hex()
