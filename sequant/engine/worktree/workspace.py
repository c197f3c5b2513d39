"""A worktree in use. Writers take turns in it, readers leave no trace, and nothing in it is thrown away."""

import asyncio
import contextlib
import shlex
import shutil
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import TypedDict

from sequant.engine.project import Project
from sequant.engine.run_log import RunLog
from sequant.engine.worktree.setup import WorktreeSetup
from sequant.engine.worktree.trust import share_trust
from sequant.git.client import config_variables
from sequant.git.committing import Committer
from sequant.git.history import Commit, commits
from sequant.git.lost_branch import last_tip, replant
from sequant.git.worktree import MADE_BY_SEQUANT, UNBORN, Status, Worktree
from sequant.model.events import Notice
from sequant.process.tokens import inheritable
from sequant.store.entries import BranchState
from sequant.store.ledger import Ledger
from sequant.util.beneath import remove_beneath
from sequant.util.errors import SequantError
from sequant.util.tasks import uninterrupted
from sequant.util.text import count

_NO_PUSH = "url.sequant-does-the-push://"


class WorktreeState(TypedDict):
    branch: str
    head: str
    tree: str
    commits: int
    files: list[str]
    added: int
    removed: int


class Workspace:
    def __init__(
        self, name: str, path: Path, project: Project, ledger: Ledger, log: RunLog, *, sandboxed: bool
    ) -> None:
        self.name, self.path = name, path
        self.project, self.repository, self.ledger, self.log = project, project.repository, ledger, log
        self.setup = WorktreeSetup(project, path, log, sandboxed=sandboxed)
        self.git = self.setup.git
        self._busy_note = self.setup.notes / "busy"
        self._alone = asyncio.Lock()
        self._door = asyncio.Lock()
        self._readers = 0
        self._was_shared = False
        self._shared = contextlib.AsyncExitStack()
        self._before_readers: Status | None = None
        self._states: dict[tuple[str, str], WorktreeState] = {}
        self._commits: dict[str, list[Commit]] = {}

    @property
    def branch(self) -> BranchState:
        state = self.ledger.branch(self.name).get()
        assert state
        return state

    @property
    def committer(self) -> Committer:
        return Committer(self.git, self.log.issue, self.branch.base_commit)

    @property
    def is_being_read(self) -> bool:
        return self._readers > 0

    @property
    def has_several_readers(self) -> bool:
        """Or has had, since it was last clean."""
        return self._was_shared

    async def update(self, state: BranchState) -> None:
        self.ledger.branch(self.name).set(state)
        await self.ledger.save()

    def agent_environment(self, phase: str, own: Mapping[str, str]) -> dict[str, str]:
        # By URL, not by the remote's name, so that a project's tests can still push to scratch repositories.
        no_push = [
            (f"{_NO_PUSH}.insteadOf", remote.push_url)
            if remote.push_url
            else (f"{_NO_PUSH}.pushInsteadOf", remote.url)
            for remote in self.repository.remotes.values()
        ]
        return {
            **inheritable(),
            **self.setup.environment.own(),
            **own,
            **config_variables([*self.setup.git_settings, *no_push]),
            **MADE_BY_SEQUANT,
            "SEQUANT_ORCHESTRATOR": "sequant-run",
            "SEQUANT_PHASE": phase,
            "SEQUANT_WORKTREE": str(self.path),
            "SEQUANT_ISSUE": self.log.issue,
        }

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        async with self._alone:
            with self._noted():
                try:
                    yield
                finally:
                    await uninterrupted(self.share_trust())

    async def share_trust(self) -> None:
        await share_trust(self.project, self.git, self.branch.trunk_commit, self.log)

    @contextlib.asynccontextmanager
    async def reading(self, who: str, *, keeps_ignored: bool = False) -> AsyncIterator[Status]:
        """The first reader in finds the worktree clean, and the last one out leaves it so."""
        async with self._door:
            if not self._readers:
                self._before_readers = await self._shared.enter_async_context(
                    self._restored(who, keeps_ignored)
                )
            self._readers += 1
            self._was_shared = self._readers > 1
        try:
            assert self._before_readers
            yield self._before_readers
        finally:
            await uninterrupted(self._leave())

    async def settle(self) -> Status:
        """The worktree's status once all in it is committed."""
        if self._readers and self._before_readers:
            return self._before_readers
        async with self._alone:
            return await self.checkpoint()

    async def checkpoint(self) -> Status:
        """`settle`, for a caller that already has the worktree to itself."""
        status = await self.status_on_branch()
        if not status.dirt:
            return status
        settled = await self.commit("Checkpoint: changes left uncommitted")
        kept_as = "as a checkpoint" if settled.head != status.head else "in the submodule's own stash"
        self.remark(f"Sequant kept what was left uncommitted, {kept_as}: {_some(status.dirt)}.")
        return settled

    async def commit(self, subject: str) -> Status:
        """Commit everything under the repository's rules, for a caller that has the worktree to itself."""
        await self.committer.commit(subject)
        return await self.git.status()

    async def status_on_branch(self) -> Status:
        status, branch = await self.git.status(), self.branch.name
        go_there = f"cd {shlex.quote(str(self.path))}"
        persons_own = Worktree(self.path, {}).under_way() if self.git.sandbox else None
        if command := persons_own or self.git.under_way():
            hint = f"Finish it, or give it up with: {go_there} && git {command} --abort"
            hint = "Run it again, which gives that up." if self.git.sandbox and not persons_own else hint
            raise SequantError(
                f"A git {command} is half done in the worktree.", code="unfinished_git", hint=hint
            )
        if status.branch != branch:
            # Of a branch that is made in a sandbox, only the commit comes out.
            elsewhere = (not self.git.sandbox and status.branch) or status.head[:12]
            raise SequantError(
                f"The worktree was switched from {branch} to {elsewhere}, so nothing was pushed.",
                code="wrong_branch",
                hint=f"To keep that work: {go_there} && git switch {branch} && git merge {elsewhere}",
            )
        if status.head == UNBORN:
            await self.git.run("update-ref", f"refs/heads/{branch}", await self._lost_tip())
            self.log.notice(f"{branch} was deleted while in use, and is put back.")
            return await self.git.status()
        return status

    async def rejoin_base(self, status: Status) -> Status:
        """A commit on a deleted branch has no parent, and so no history in common with the base."""
        branch, own = self.branch, await self.own_commits(status.head)
        # A parent that is not among the branch's own commits is one of the base's.
        if {parent for commit in own for parent in commit.parents} - {commit.id for commit in own}:
            return status
        for base in (branch.base_commit, branch.base_ref):
            if not (await self.repository.attempt("merge-base", status.head, base))[0]:
                return status
        async with self.writing():
            signed = not self.git.sandbox and await self.repository.signs_commits()
            await replant(self.git, branch.name, await self._lost_tip(), signed=signed)
        self.log.notice(f"{branch.name} was deleted while in use. Its work is put back on {branch.base}.")
        return await self.git.status()

    async def _lost_tip(self) -> str:
        return await last_tip(self.git, self.branch.base_commit) or self.branch.base_commit

    async def prepare(self) -> None:
        """Make the worktree what a fresh clone of its commit would be after set-up."""
        async with self._alone:
            status = await self.checkpoint()
            if self.setup.was_set_up and (strays := self.setup.stray_ignored(status)):
                kept = self._set_aside_path("ignored")
                for stray in strays:
                    (kept / stray).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(self.path / stray, kept / stray)
                self.log.emit(
                    Notice(f"No commit has {_some(strays)}, so the checks run without. Kept in {kept}")
                )
        if not self.setup.needs_setup:
            return
        if self.setup.setup_may_write:
            async with self._restored("Set-up", keeps_ignored=True):
                await self.setup.set_up()
        else:
            await self.setup.set_up()
            self.setup.accept_ignored(status)

    async def recover(self, *, after_crash: bool) -> None:
        """Clear up after a process of ours that was killed here. A person's unfinished work is left alone."""
        busy = self._busy_note.read_text() if self._busy_note.exists() else None
        if busy is not None or after_crash:
            common, branch = self.repository.common_dir, self.branch.name
            refs = (common / f"refs/heads/{branch}.lock", *common.glob(f"refs/remotes/*/{branch}.lock"))
            for lock in (*self.git.git_dir.glob("*.lock"), *refs):
                lock.unlink(missing_ok=True)
            remove_beneath(self.git.git_dir, f"refs/heads/{branch}.lock")
        if busy is not None or self.git.sandbox:
            await self.git.abandon_operation()
        if busy is not None:
            if before := busy.partition(" ")[2]:
                status = await self.git.status()
                if await self.repository.commits_by_people(self.branch.name, [before]):
                    before = status.head
                if status.dirt or status.head != before:
                    await self._set_aside("A reader or check that was killed", status, before)
            self._busy_note.unlink()

    async def undo_edits(self, who: str, commit: str) -> None:
        """Between readers, so that none sees what another did to the commit's files."""
        status = await self.git.status()
        if status.changed or status.head != commit:
            await self._set_aside(who, status, commit)

    async def state(self) -> WorktreeState:
        return await self.state_at((await self.settle()).head)

    async def state_at(self, head: str) -> WorktreeState:
        base = self.branch.base_commit
        if (base, head) not in self._states:
            changes = await self.repository.line_changes(base, head)
            self._states[base, head] = WorktreeState(
                branch=self.branch.name,
                head=head,
                tree=await self.repository.tree_of(head),
                commits=len(await self.own_commits(head)),
                files=list(changes),
                added=sum(added for added, _ in changes.values()),
                removed=sum(removed for _, removed in changes.values()),
            )
        return self._states[base, head]

    async def own_commits(self, head: str) -> list[Commit]:
        """Those that the base lacks, newest first."""
        if (span := f"{self.branch.base_commit}..{head}") not in self._commits:
            self._commits[span] = await commits(self.repository, span)
        return self._commits[span]

    @contextlib.asynccontextmanager
    async def _restored(self, who: str, keeps_ignored: bool) -> AsyncIterator[Status]:
        async with self._alone:
            before = await self.checkpoint()
            with self._noted(reading=before.head):
                try:
                    yield before
                finally:
                    await uninterrupted(self._restore(who, before, keeps_ignored))

    async def _restore(self, who: str, before: Status, keeps_ignored: bool) -> None:
        after = await self.git.status()
        if after.dirt or (after.head, after.branch) != (before.head, before.branch):
            await self._set_aside(who, after, before.head)
        if keeps_ignored:
            self.setup.accept_ignored(after)

    async def _leave(self) -> None:
        async with self._door:
            self._readers -= 1
            if not self._readers:
                await self._shared.aclose()

    async def _set_aside(self, who: str, status: Status, commit: str) -> None:
        patch = self._set_aside_path("changes").with_suffix(".patch")
        await self.git.set_aside(patch, branch=self.branch.name, commit=commit)
        self.log.emit(
            Notice(f"{who} changed {_some(status.dirt) or 'the branch'}. That is set aside in {patch}")
        )

    def _set_aside_path(self, kind: str) -> Path:
        return self.log.folder / "set-aside" / f"{kind}-{time.time_ns()}"

    @contextlib.contextmanager
    def _noted(self, *, reading: str | None = None) -> Iterator[None]:
        """The note outlives a kill, and a stop that may have cut git short, for `recover` to find."""
        self._busy_note.write_text(f"reader {reading}" if reading else "writer")
        try:
            yield
        except BaseException:
            if reading:
                self._busy_note.unlink()
            raise
        self._busy_note.unlink()

    def remark(self, remark: str) -> None:
        """Tell the user now, and the pull request's reader later."""
        self.log.emit(Notice(remark))
        self.ledger.add_remark(self.name, remark)


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:10]) + (f" and {count(len(paths) - 10, 'more file')}" if len(paths) > 10 else "")
