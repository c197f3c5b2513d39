"""One linked worktree."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from sequant.git.client import Git, failure
from sequant.git.hooks import NO_HOOKS
from sequant.process.launcher import Wrapper, wrapped_by
from sequant.util.beneath import read_beneath, remove_beneath, write_beneath
from sequant.util.masking import mask
from sequant.util.text import one_line

PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")

# Shows in the branch's reflog, which is how our commits are later told from a person's.
MADE_BY_SEQUANT = {"GIT_REFLOG_ACTION": "sequant"}

FIRST_CHECKOUT = (*NO_HOOKS, "reset", "--quiet", "--hard", "--no-recurse-submodules")
"""It needs git alone. Other commands without hooks may still sign, or run a merge driver."""

UNBORN = "(initial)"
"""The head of a worktree whose branch does not exist."""

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
}
_LOOKS = ("status", "diff", "log", "ls-files", "rev-list", "rev-parse")
"""They write nothing and run no hook."""
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}


@dataclass(frozen=True)
class Status:
    head: str
    branch: str | None
    changed: list[str]
    untracked: list[str]
    ignored: list[str]

    @property
    def dirt(self) -> list[str]:
        return [*self.changed, *self.untracked]


class Confinement(Protocol):
    """A sandbox, in which git has a folder of its own."""

    git_dir: Path

    def for_git(self, *, writes: bool, runs_hooks: bool) -> AbstractContextManager[Wrapper]: ...

    def take_out(self, commit: str) -> None: ...


class Worktree(Git):
    def __init__(self, path: Path, env: Mapping[str, str], sandbox: Confinement | None = None) -> None:
        self.sandbox = sandbox
        # Were its `.git` deleted, git would otherwise act on whatever repository lies above it.
        super().__init__(path, {**env, "GIT_CEILING_DIRECTORIES": str(path.parent)})

    @property
    def git_dir(self) -> Path:
        """The folder that git commands here work on."""
        return self.sandbox.git_dir if self.sandbox else self.linked_dir

    @property
    def linked_dir(self) -> Path:
        """Its folder in the repository."""
        return self.path / (self.path / ".git").read_text().removeprefix("gitdir:").strip()

    def under_way(self) -> str | None:
        """The git command that has stopped halfway here, if any."""
        git_dir = self.git_dir
        return next((command for sign, command in _UNDER_WAY.items() if (git_dir / sign).exists()), None)

    async def status(self) -> Status:
        options = ("--porcelain=v2", "--branch", "--no-renames", "--untracked-files=normal", "-z")
        headers: dict[str, str] = {}
        paths: dict[str, list[str]] = {kind: [] for kind in _FIELDS_BEFORE_PATH}
        for entry in await self.paths(
            "status", *options, "--ignored=matching", "--ignore-submodules=untracked"
        ):
            if entry.startswith("#"):
                _, name, headers[name] = entry.split(" ", 2)
            else:
                paths[entry[0]].append(entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1])
        branch = None if headers["branch.head"] == "(detached)" else headers["branch.head"]
        return Status(headers["branch.oid"], branch, paths["1"] + paths["u"], paths["?"], paths["!"])

    async def force_checkout(self, *target: str) -> None:
        """Without hooks, since git fails a checkout that is complete if `post-checkout` fails."""
        await self.run(*NO_HOOKS, "checkout", "--quiet", "--force", *target)

    async def set_aside(self, patch: Path, *, branch: str | None, commit: str) -> None:
        """Write all that differs from `commit` to `patch`, then put the worktree back on that commit."""
        await self.abandon_operation()
        await self.stage_everything()
        changes = await self.run("diff", *PLAIN_DIFF, "--cached", "--binary", commit)
        patch.parent.mkdir(parents=True, exist_ok=True)
        patch.write_bytes(os.fsencode(mask(changes) + "\n"))
        await self.force_checkout(*(["-B", branch] if branch else ["--detach"]), commit)
        await self.update_submodules()

    async def abandon_operation(self) -> None:
        if command := self.under_way():
            code, _, _ = await self.attempt(command, "--abort")
            if code:
                await self.run(command, "--quit")

    async def combine(self, *command: str) -> list[str]:
        """Run a rebase or a merge, and return the files that conflict. A conflict is undone."""
        code, out, err = await self.attempt(*command)
        conflicts = await self.conflicts() if code else []
        await self.abandon_operation()
        if code and not conflicts:
            raise failure(self.path, command, err or out)
        await self.update_submodules()
        return conflicts

    async def conflicts(self) -> list[str]:
        return await self.paths("diff", "--name-only", "--diff-filter=U", "-z")

    async def with_conflict_markers(self, paths: list[str]) -> list[str]:
        search = ("grep", "--files-with-matches", "-z", "-E", "^(<{7}|>{7}) ", "--")
        found = await self.ask("--literal-pathspecs", *search, *paths) if paths else None
        return [path for path in (found or "").split("\0") if path]

    async def update_submodules(self) -> dict[str, str]:
        """Returns those that could not be cloned, by path, with what git said."""
        if not (self.path / ".gitmodules").exists():
            return {}
        registered = await self.ask("config", "--name-only", "--get-regexp", r"^submodule\.") or ""
        if not (await self.attempt("submodule", "update", "--init", "--recursive"))[0]:
            return {}
        missing: dict[str, str] = {}
        for entry in await self.paths("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$"):
            key, _, path = entry.partition("\n")
            section, command = key.removesuffix(".path"), ("submodule", "update", "--init", "--", path)
            code, _, said = await self.attempt(*command)
            is_cloned = (self.path / path / ".git").exists()
            if code and is_cloned:
                raise failure(self.path, command, said)
            if code:
                missing[path] = one_line(said, 300)
                if f"{section}.url" not in registered.split("\n"):
                    # The checkout shares this setting, and the user's own updates would now fail on it.
                    await self.attempt("config", "--remove-section", section)
            elif is_cloned:
                inner = await Worktree(self.path / path, self._env, self.sandbox).update_submodules()
                missing |= {f"{path}/{name}": words for name, words in inner.items()}
        return missing

    async def stage_everything(self) -> None:
        """No commit here can hold edits inside a submodule, so they go to that submodule's stash."""
        if (self.path / ".gitmodules").exists():
            await self.run("submodule", "foreach", "--quiet", "--recursive", "git stash --quiet")
        await self.run("add", "--all")

    async def commit_edits_aside(self, parent: str, message: str, env: Mapping[str, str]) -> str:
        """A commit of all that is here, on no branch. No file changes, and neither does the index."""
        name = f"index-{uuid4().hex}"
        if index := read_beneath(self.git_dir, "index"):
            write_beneath(self.git_dir, name, index)
            # Git trusts the index only for files that are older than it.
            when = (self.git_dir / "index").lstat().st_mtime_ns
            os.utime(self.git_dir / name, ns=(when, when), follow_symlinks=False)
        try:
            own_index = {"GIT_INDEX_FILE": str(self.git_dir / name)}
            await self.run("add", "--all", env=own_index)
            tree = await self.run("write-tree", env=own_index)
        finally:
            remove_beneath(self.git_dir, name)
        commit = await self.run("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, env=env)
        return await self.take_out(commit)

    async def take_out(self, commit: str) -> str:
        """Give the repository a commit that was made here on no branch, which a sandbox would keep."""
        if self.sandbox:
            await asyncio.to_thread(self.sandbox.take_out, commit)
        return commit

    def _execute(self, args: Sequence[str], stdin: str, env: Mapping[str, str]) -> tuple[int, str, str]:
        if not self.sandbox:
            return super()._execute(args, stdin, env)
        writes = args[0] not in _LOOKS
        runs_hooks = writes and tuple(args) != FIRST_CHECKOUT
        with self.sandbox.for_git(writes=writes, runs_hooks=runs_hooks) as wrapper, wrapped_by(wrapper):
            return super()._execute(args, stdin, env)
