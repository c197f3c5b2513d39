"""The user's repository as a whole: its remotes, branches and worktrees. Its own checkout is only read."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sequant.git.client import Git, GitError
from sequant.git.filters import has_filters, share_keys
from sequant.git.hooks import find_hook, run_hook
from sequant.git.locate import Checkout
from sequant.git.worktree import FIRST_CHECKOUT, MADE_BY_SEQUANT, Worktree
from sequant.util.text import one_line


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    push_url: str | None


@dataclass(frozen=True)
class Ref:
    name: str
    commit: str
    worktree: Path | None


class Repository(Git):
    def __init__(self, checkout: Checkout, config: dict[str, str]) -> None:
        super().__init__(checkout.root)
        self.common_dir = checkout.common_dir
        self.config = config
        names = [key[7:-4] for key in config if key.startswith("remote.") and key.endswith(".url")]
        self.remotes = {
            name: Remote(name, config[f"remote.{name}.url"], config.get(f"remote.{name}.pushurl"))
            for name in names
        }
        self._turn = asyncio.Lock()
        self._trees: dict[str, str] = {}
        self._tracks: dict[tuple[str, ...], bool] = {}
        self._files: dict[tuple[str, str], str | None] = {}

    @classmethod
    async def open(cls, checkout: Checkout) -> Self:
        entries = await Git(checkout.root).paths("config", "--list", "-z")
        return cls(checkout, {key: value for key, _, value in (entry.partition("\n") for entry in entries)})

    @property
    def name(self) -> str:
        folder = self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir
        return folder.name.removesuffix(".git")

    @property
    def users_excludes(self) -> Path:
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git/ignore"
        return self.path / Path(self.config.get("core.excludesfile", default)).expanduser()

    def hook(self, name: str, worktree: Path) -> Path | None:
        return find_hook(name, self.config, self.common_dir, worktree)

    async def signs_commits(self) -> bool:
        key = "commit.gpgsign"
        return key in self.config and await self.ask("config", "--type=bool", key) == "true"

    async def refs(self, *patterns: str) -> list[Ref]:
        async with self._alone():
            listed = await self.run(
                "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", *patterns
            )
        rows = (line.split(" ", 2) for line in listed.splitlines())
        return [Ref(name, commit, Path(worktree) if worktree else None) for name, commit, worktree in rows]

    async def default_branch(self, remote: str) -> str | None:
        listed = await self.run("ls-remote", "--symref", remote, "HEAD")
        first = listed.partition("\t")[0]
        return first.removeprefix("ref: refs/heads/") if first.startswith("ref: ") else None

    async def fetch(self, remote: str, branch: str) -> str | None:
        """The branch's newest commit on the remote, or None if it has no such branch."""
        found = await self.fetch_refs(remote, [_tracked(remote, branch)], what=branch)
        return await self.commit_at(f"refs/remotes/{remote}/{branch}") if found else None

    async def fetch_matching(self, remote: str, globs: Sequence[str]) -> None:
        await self.fetch_refs(remote, [_tracked(remote, glob) for glob in globs], what="the issues' branches")

    async def fetch_history(self, remote: str, branch: str) -> None:
        """Give a shallow clone the commits that it lacks."""
        if (self.common_dir / "shallow").exists():
            await self.fetch_refs(remote, [_tracked(remote, branch)], "--depth=2147483647", what=branch)

    async def fetch_refs(self, remote: str, refspecs: Sequence[str], *options: str, what: str) -> bool:
        """Returns whether the remote has them."""
        quietly = (
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
            "--refmap=",
        )
        async with self._alone():
            code, _, said = await self.attempt("fetch", *quietly, *options, remote, *refspecs)
        if "couldn't find remote ref" in said or "invalid refspec" in said:
            return False
        if code:
            hint = f"Check your connection and login with: git fetch {remote}"
            raise GitError(
                f"Cannot fetch {what} from {remote}: {one_line(said, 400)}", code="fetch_failed", hint=hint
            )
        return True

    async def file_at(self, commit: str, path: str) -> str | None:
        """A text file as a commit has it, through any links inside the tree."""
        if (commit, path) not in self._files:
            found = await self.run("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{path}\n")
            header, _, text = found.partition("\n")
            self._files[commit, path] = text if header.split()[1:2] == ["blob"] else None
        return self._files[commit, path]

    async def tracks(self, *globs: str) -> bool:
        """Whether the checkout had such a file when this was first asked."""
        if globs not in self._tracks:
            self._tracks[globs] = bool(await self.run("ls-files", "--", *globs))
        return self._tracks[globs]

    async def add_worktree(self, git: Worktree, *checkout: str) -> str | None:
        """Returns what the `post-checkout` hook said if it failed, which leaves the worktree whole."""
        path = git.path
        async with self._alone():
            await self.run("worktree", "add", "--quiet", "--no-checkout", str(path), *checkout)
        if has_filters(self.config):
            own_git_dir = Path(await self.run("rev-parse", "--absolute-git-dir"))
            share_keys([own_git_dir, self.common_dir], git.linked_dir)
        try:
            await git.run(*FIRST_CHECKOUT)
        except GitError as error:
            await self.remove_worktree(path)
            if "filter" in error.message:
                error.hint = "A filter in .gitattributes fails there. Install its program, or unlock it."
                error.hint += " Name any file that it needs in sandbox.read." if git.sandbox else ""
            raise
        if not (hook := self.hook("post-checkout", self.path)):
            return None
        head = await git.run("rev-parse", "HEAD")
        return await run_hook(git, hook, "0" * len(head), head, "1")

    async def remove_worktree(self, path: Path) -> None:
        """Delete a worktree with all that it holds, even one that is half made or already gone."""
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
        async with self._alone():
            # Not `worktree prune`, which would also forget the user's worktrees on an unplugged disk.
            # Git names its record after the folder, less any odd characters.
            name = re.split(r"[^\w-]", path.name, flags=re.ASCII)[0]
            for link in self.common_dir.glob(f"worktrees/{name}*/gitdir"):
                if (link.parent / link.read_text().strip()).resolve() == (path / ".git").resolve():
                    shutil.rmtree(link.parent)

    async def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = await self.run("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    async def line_changes(self, old: str, new: str) -> dict[str, tuple[int, int]]:
        """Lines added and removed, by file. A binary file counts as none."""
        rows = (
            row.split("\t", 2)
            for row in await self.paths("diff", "--numstat", "--no-renames", "-z", old, new)
        )
        return {
            path: (int(added.strip("-") or 0), int(removed.strip("-") or 0)) for added, removed, path in rows
        }

    async def past_tips(self, branch: str) -> list[str]:
        return (await self.run("log", "--walk-reflogs", "--format=%H", f"refs/heads/{branch}", "--")).split()

    async def commits_by_people(self, branch: str, bases: Sequence[str]) -> list[str]:
        """Commits are compared by author, time and subject, which a rebase keeps."""
        identity = "%at %ae%x00%s"
        reflog = await self.run("log", "-g", f"--format=%gs%x00{identity}", f"refs/heads/{branch}", "--")
        entries = (line.split("\0") for line in reflog.split("\n") if line.count("\0") == 2)
        ours = {
            (author, subject)
            for action, author, subject in entries
            if action.startswith(MADE_BY_SEQUANT["GIT_REFLOG_ACTION"] + ": ")
            and " ".join(subject.split()).startswith(action.partition(": ")[2])
        }
        listed = await self.run(
            "log", "--no-merges", f"--format=%H%x00{identity}", f"refs/heads/{branch}", "--not", *bases
        )
        commits = (line.split("\0") for line in listed.split("\n") if line)
        return [commit for commit, author, subject in commits if (author, subject) not in ours]

    async def texts_in(self, commit: str, texts: set[str]) -> set[str]:
        """Those of the one-line `texts` that some file of the commit holds."""
        if not (lines := [text for text in texts if text and "\n" not in text]):
            return set()
        options = (
            "--only-matching",
            "-h",
            "-I",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "--fixed-strings",
        )
        _, found, _ = await self.attempt("grep", *options, "-f", "-", commit, stdin="\n".join(lines))
        return texts.intersection(found.split("\n"))

    async def without_ancestors(self, commits: Sequence[str]) -> list[str]:
        """Those of `commits` that none of the others contains, in their order."""
        tips = (await self.run("merge-base", "--independent", *commits)).split()
        return [commit for commit in dict.fromkeys(commits) if commit in tips]

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Git fails when it lists worktrees while one is being added, or fetches one ref twice at once."""
        path = self.common_dir / "sequant/git.lock"
        path.parent.mkdir(exist_ok=True)
        async with self._turn:
            with path.open("w") as file:
                while True:
                    try:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    except BlockingIOError:
                        await asyncio.sleep(0.02)
                yield


def _tracked(remote: str, branch: str) -> str:
    return f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
