"""What a worktree holds beside its commit: copied files, what set-up made, and its running services."""

import asyncio
import contextlib
import fnmatch
import json
import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from sequant.engine.project import Project
from sequant.engine.run_log import RunLog
from sequant.engine.worktree.copies import copied_paths
from sequant.engine.worktree.environment import WorktreeEnvironment
from sequant.engine.worktree.sandboxing import is_sandboxed, sandbox_folder, sandbox_of
from sequant.engine.worktree.services import ServiceProcess
from sequant.engine.worktree.submodules import fetch_submodules
from sequant.git.client import config_variables
from sequant.git.worktree import Status, Worktree
from sequant.model.events import StepStarted
from sequant.process.launcher import Wrapper, wrapped_by
from sequant.process.runner import run_process
from sequant.stacks.detection import lockfiles, manifests
from sequant.util.beneath import read_beneath, write_beneath
from sequant.util.errors import SequantError
from sequant.util.names import digest, slug
from sequant.util.tasks import uninterrupted
from sequant.util.text import last_lines

if TYPE_CHECKING:
    from sequant.sandbox.worktree import Sandbox

MAY_LACK = (
    "\nIt ran in the sandbox. Name a file that it lacked in sandbox.read, a host in sandbox.allowHosts, "
    "or a credential in run.passEnv."
)
_DECIDES_SETUP = re.compile("|".join(map(fnmatch.translate, (*lockfiles(), *manifests(), ".gitmodules"))))
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules", ".DS_Store")
_HARMLESS = {*_CACHES, "target", ".claude", ".agents", ".idea", ".vscode", ".hypothesis", ".tox"}


def git_in(project: Project, worktree: Path) -> Worktree:
    """For a look at a worktree that is not in use, with the same files hidden."""
    sandbox = sandbox_of(project, worktree) if is_sandboxed(project, worktree) else None
    return Worktree(worktree, git_variables(project, worktree), sandbox)


def git_variables(project: Project, worktree: Path) -> dict[str, str]:
    """Those that hide from git what was copied into the worktree, and what set-up made."""
    excludes = project.store.notes_on(worktree) / "excludes"
    return config_variables([("core.excludesFile", str(excludes))] * excludes.exists())


class WorktreeSetup:
    def __init__(self, project: Project, path: Path, log: RunLog, *, sandboxed: bool) -> None:
        self._project, self.path, self._log = project, path, log
        self.notes = project.store.notes_on(path)
        self.git_settings = [
            ("core.excludesFile", str(self.notes / "excludes")),
            ("rebase.updateRefs", "false"),
            # Git's upkeep runs in the background, where it would be ended with the phase.
            ("maintenance.auto", "false"),
            ("gc.auto", "0"),
        ]
        self.sandbox = sandbox_of(project, path) if sandboxed else None
        self.git = Worktree(path, config_variables(self.git_settings), self.sandbox)
        self.environment = WorktreeEnvironment(project, log.issue, path)
        self._services = contextlib.AsyncExitStack()
        self._service_users = 0
        self._service_turn = asyncio.Lock()

    def close(self) -> None:
        self.environment.close()
        if self.sandbox:
            self._report_refusals()
            self.sandbox.close()

    def forget(self) -> None:
        self.close()
        shutil.rmtree(self.notes, ignore_errors=True)

    def forget_setup(self) -> None:
        """What it made has been removed."""
        self._note("setup", [])

    async def take_out_commits(self) -> None:
        """Those that a killed run left in a sandbox. One that is no longer wanted is then removed."""
        if self.sandbox:
            await asyncio.to_thread(self.sandbox.exchange)
        elif is_sandboxed(self._project, self.path):
            # The files hold all the work, should the sandbox no longer start.
            with contextlib.suppress(SequantError):
                await asyncio.to_thread(sandbox_of(self._project, self.path).exchange)
            shutil.rmtree(sandbox_folder(self._project, self.path), ignore_errors=True)

    @contextlib.asynccontextmanager
    async def confined(
        self, enter: "Callable[[Sandbox], AbstractAsyncContextManager[Wrapper]]" = lambda it: it.for_checks()
    ) -> AsyncIterator[Wrapper | None]:
        """Gives what puts a command into the worktree's sandbox, if it has one."""
        if not self.sandbox:
            yield None
            return
        try:
            async with enter(self.sandbox) as wrapper:
                yield wrapper
        finally:
            self._report_refusals()

    def _report_refusals(self) -> None:
        for refusal in self.sandbox.new_refusals() if self.sandbox else ():
            self._log.note("host_refused", refusal)

    @property
    def is_base_copy(self) -> bool:
        return self.path.suffix == ".base"

    @property
    def setup_may_write(self) -> bool:
        return bool(self._project.toolchain.setup) or (self.path / ".gitmodules").exists()

    @property
    def was_set_up(self) -> bool:
        return bool(self._recall("setup"))

    @property
    def needs_setup(self) -> bool:
        return self._recall("setup") != [self._fingerprint()]

    @property
    def _litter(self) -> list[str]:
        return ["*.egg-info", *self._recall("litter")]

    async def copy_and_hide(self) -> None:
        root, copies = self._project.root, copied_paths(self._project)
        self._write_excludes()
        tracked = (
            await self.git.paths("--literal-pathspecs", "ls-files", "-z", "--", *copies) if copies else []
        )
        for relative in set(copies).difference(tracked):
            target = self.path / relative
            if self.sandbox and not target.parent.resolve().is_relative_to(self.path.resolve()):
                self._log.notice(f"{relative} is not copied, since a link leads out of the worktree there.")
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(root / relative, target)

    def hide_litter(self, patterns: Iterable[str]) -> None:
        if new := [pattern for pattern in patterns if pattern not in self._recall("litter")]:
            self._note("litter", [*self._recall("litter"), *new])
            self._write_excludes()

    async def set_up(self) -> None:
        """What set-up makes is hidden from git; what it changes is left for the caller to set aside."""
        fingerprint = self._fingerprint()
        await fetch_submodules(self._project, self.git)
        if command := self._project.toolchain.setup:
            self._log.emit(StepStarted(f"setup{' on the base' if self.is_base_copy else ''}: {command}"))
            log = self._log.folder / "setup.log"
            async with self.confined(lambda sandbox: sandbox.for_setup()) as wrapper:
                with wrapped_by(wrapper):
                    finished = await run_process(
                        ["/bin/sh", "-c", command],
                        cwd=self.path,
                        env=self.environment.for_setup(),
                        timeout=self._project.settings.run.check_timeout,
                        transcript=log,
                        merge_stderr=True,
                    )
            self._note("ended", sorted(set(finished.left_running) - {self.sandbox and self.sandbox.program}))
            self._hide((await self.git.status()).untracked)
            if not finished.ok:
                ending = f"exit code {finished.exit_code}" if finished.ending == "exit" else "a timeout"
                output = last_lines(finished.stdout)
                raise SequantError(
                    f"Set-up ended with {ending}: {command}\n{output}".strip(),
                    code="setup_failed",
                    hint=f"Fix it, or set run.setup in .sequant/settings.json. Its whole output: {log}"
                    + (MAY_LACK if self.sandbox else ""),
                )
        self._note("setup", [fingerprint])

    @property
    def ended_after_setup(self) -> list[str]:
        """The programs that set-up left running, and that were ended with it."""
        return self._recall("ended")

    @contextlib.asynccontextmanager
    async def services_running(self) -> AsyncIterator[None]:
        """They are started anew for each use, so that none serves an earlier commit's code."""
        async with self._service_turn:
            if not self._service_users and self._project.settings.run.services:
                await self._start_services()
            self._service_users += 1
        try:
            yield
        finally:
            await uninterrupted(self._leave_services())

    @contextlib.asynccontextmanager
    async def services_out_of_the_way(self) -> AsyncIterator[None]:
        """For the base's own to run. Those on a fixed port would meet them, so they stop meanwhile."""
        run = self._project.settings.run
        if not run.services or self._service_users != 1 or "SEQUANT_PORT" in f"{run.services} {run.env}":
            yield
            return
        async with self._service_turn:
            await uninterrupted(self._services.aclose())
            yield
            await self._start_services()

    async def _start_services(self) -> None:
        run, before = self._project.settings.run, await self.git.status()
        try:
            async with contextlib.AsyncExitStack() as started:
                wrapper = await started.enter_async_context(self.confined())
                for name, service in run.services.items():
                    process = ServiceProcess(
                        name=name,
                        service=service,
                        folder=self.path,
                        env=self.environment.for_checks(),
                        log=self._log.folder / f"service-{slug(name)}-{digest(str(self.path))[:4]}.log",
                        timeout=min(service.ready_timeout, run.check_timeout),
                        wrapper=wrapper,
                    )
                    await started.enter_async_context(process.running())
                await self._hide_new_since(before)
                self._services = started.pop_all()
        except BaseException:
            await uninterrupted(self._hide_new_since(before))
            raise

    async def _leave_services(self) -> None:
        async with self._service_turn:
            self._service_users -= 1
            if not self._service_users:
                await self._services.aclose()

    async def _hide_new_since(self, before: Status) -> None:
        """A server's data is no part of the work."""
        after, known = await self.git.status(), {*before.untracked, *before.ignored}
        self._hide([path for path in (*after.untracked, *after.ignored) if path not in known])
        # A person's own `git add --all` here knows nothing of our excludes.
        for folder in (path for path in after.untracked if path.endswith("/") and path not in known):
            with contextlib.suppress(OSError):
                if read_beneath(self.path, f"{folder}.gitignore") is None:
                    write_beneath(self.path, f"{folder}.gitignore", b"*\n")

    def _hide(self, made: list[str]) -> None:
        self._note("made", list(dict.fromkeys([*self._recall("made"), *made])))
        self._write_excludes()

    def accept_ignored(self, status: Status) -> None:
        """These came from set-up or the checks, so a fresh clone would get them too."""
        self._note("ignored", status.ignored)

    def stray_ignored(self, status: Status) -> list[str]:
        """Ignored files from anywhere else. The checks must not lean on them, since no commit has them."""
        known = {*self._recall("ignored"), *self._recall("made"), *copied_paths(self._project)}
        return [
            path
            for path in status.ignored
            if path not in known
            and _HARMLESS.isdisjoint(Path(path).parts)
            and not any(Path(path).match(litter.strip("/")) for litter in self._litter)
        ]

    def _fingerprint(self) -> str:
        made = self._recall("made")
        folders = [self.path / name for name in self._project.toolchain.folders]
        files = sorted(file for at in folders for file in at.glob("*") if _DECIDES_SETUP.match(file.name))
        own = [file for file in files if file.is_file() and str(file.relative_to(self.path)) not in made]
        contents = [file.read_bytes().hex() for file in own]
        command, variables = self._project.toolchain.setup, self._project.settings.run.env
        # What it wrote with other variables, or another port, would no longer hold.
        uses_port = "SEQUANT_PORT" in f"{command} {variables}"
        given = [variables, self.environment.own()["SEQUANT_PORT"] if uses_port else None, bool(self.sandbox)]
        return digest(command, contents, *filter(None, given))

    def _write_excludes(self) -> None:
        users = self._project.repository.users_excludes
        exact = [*copied_paths(self._project), *self._recall("made")]
        lines = [*_CACHES, *self._litter, *map(_as_pattern, exact)]
        self.notes.mkdir(parents=True, exist_ok=True)
        ours = "\n".join(["", *lines, ""]).encode(errors="surrogateescape")
        (self.notes / "excludes").write_bytes((users.read_bytes() if users.is_file() else b"") + ours)

    def _recall(self, name: str) -> list[str]:
        try:
            return list(json.loads((self.notes / name).read_text()))
        except (OSError, ValueError):
            return []

    def _note(self, name: str, values: list[str]) -> None:
        (self.notes / name).write_text(json.dumps(values))


def _as_pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)
