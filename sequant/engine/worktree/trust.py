"""mise and direnv trust a file by its path. What the user trusts in the checkout, a worktree gets too.

It is never given to a file that the branch has changed.
"""

import asyncio
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sequant.engine.project import Project
from sequant.engine.run_log import RunLog
from sequant.git.worktree import Worktree
from sequant.process.launcher import Command, capture
from sequant.util.errors import UsageError
from sequant.util.names import digest


class _Direnv:
    program = "direnv"
    config = re.compile(r"(?P<folder>(.*/)?)\.envrc")
    trusts_later_versions = False
    grant, revoke = ("allow",), ("deny",)

    async def trusts(self, folder: Path) -> bool:
        # Since 2.33 it prints a number, of which 0 is allowed.
        allowed = re.compile(r"^Found RC allowed (true|0)$", re.MULTILINE)
        return (folder / ".envrc").is_file() and bool(allowed.search(await _run(folder, "direnv", "status")))


class _Mise:
    program = "mise"
    config = re.compile(
        r"(?P<folder>(.*?/)??)(\.config/)?\.?mise(/config|/conf\.d/[^/]+)?(\.[\w-]+)*\.toml",
    )
    trusts_later_versions = True
    grant, revoke = ("trust",), ("trust", "--untrust")

    async def trusts(self, folder: Path) -> bool:
        said = await _run(folder, self.program, "trust", "--show")
        trusted = re.findall(r"^(.+): trusted$", said, re.MULTILINE)
        return folder.resolve() in [Path(path).expanduser().resolve() for path in trusted]


_DIRENV = _Direnv()
_TOOLS: tuple[_Direnv | _Mise, ...] = (_DIRENV, _Mise())
_CANDIDATES = ("*.envrc", "*mise*.toml")


async def share_trust(project: Project, git: Worktree, base: str, log: RunLog) -> None:
    """Bring the worktree's trust in line with its files. `base` is a commit that no agent wrote."""
    if git.sandbox or not (tools := [tool for tool in _TOOLS if shutil.which(tool.program)]):
        return
    has_own = any(next(project.root.glob(pattern), None) for pattern in _CANDIDATES)
    if not (has_own or await (project.origin or project).repository.tracks(*_CANDIDATES)):
        return
    # A worktree that git cannot read is reported by whatever uses it next.
    _, listed, _ = await git.attempt(
        "ls-files", "-z", "--cached", "--others", "--exclude-standard", *_CANDIDATES
    )
    files = listed.split("\0")
    # These may be copies, which git ignores.
    files += [file.name for pattern in _CANDIDATES for file in git.path.glob(pattern)]
    for tool in tools:
        folders: dict[str, list[str]] = defaultdict(list)
        for file in sorted(set(files)):
            if (match := tool.config.fullmatch(file)) and (git.path / file).is_file():
                folders[match["folder"]].append(file)
        for folder, configs in folders.items():
            await _share(project, git.path, base, log, tool, folder, configs)


async def require_direnv(project: Project, checks: Iterable[str], folder: Path) -> None:
    """Set-up and checks that go through direnv all fail where `.envrc` is not allowed."""
    is_used = any(re.search(r"\bdirenv\b", command) for command in (project.toolchain.setup or "", *checks))
    envrc = folder / ".envrc"
    if is_used and envrc.is_file() and shutil.which("direnv") and not await _DIRENV.trusts(folder):
        raise UsageError(
            f"Set-up or a check needs direnv, and {envrc} is not allowed as it stands.",
            code="not_trusted",
            hint=f"Read it, and then: direnv allow {shlex.quote(str(envrc))}",
        )


async def _share(
    project: Project,
    worktree: Path,
    base: str,
    log: RunLog,
    tool: _Direnv | _Mise,
    folder: str,
    configs: list[str],
) -> None:
    # The note keeps us from undoing what the user has since decided about these same contents.
    note = project.store.notes_on(worktree) / f"trust-{digest(tool.program, folder)}"
    texts = {config: _text(worktree / config) for config in configs}
    if note.exists() and note.read_text() == digest(texts):
        return
    if not ((project.root / folder).is_dir() and await tool.trusts(project.root / folder)):
        return
    changed = [config for config in configs if texts[config] != _text(project.root / config)]
    if tool.trusts_later_versions:
        changed = [each for each in changed if texts[each] != await project.repository.file_at(base, each)]
    for config in configs:
        await _run(worktree, tool.program, *(tool.revoke if changed else tool.grant), str(worktree / config))
    if changed:
        command = shlex.join([tool.program, *tool.grant, str(worktree / changed[0])])
        log.notice(f"{changed[0]} is not the one that you trusted. To trust this one too: {command}")
    note.write_text(digest(texts))


def _text(file: Path) -> str | None:
    return os.fsdecode(file.read_bytes()) if file.is_file() else None


async def _run(folder: Path, *argv: str) -> str:
    # With `CI` set, mise calls everything trusted.
    env = {name: value for name, value in os.environ.items() if name != "CI"} | {"PWD": str(folder)}
    return os.fsdecode((await asyncio.to_thread(capture, Command(argv, folder, env))).stdout)
