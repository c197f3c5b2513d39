"""Runs checks in a folder. It needs no run, so `merge` uses it too."""

import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sequant.engine.project import Project
from sequant.engine.run_log import RunLog
from sequant.engine.worktree.setup import WorktreeSetup
from sequant.model.events import Progress, Result
from sequant.process.launcher import wrapped_by
from sequant.process.runner import Finished, run_process
from sequant.stacks.runners import failing_tests
from sequant.util.errors import SequantError
from sequant.util.names import slug
from sequant.util.text import duration, one_line, printable, shorten

_SHELL_WORDS = {
    *("case", "cd", "command", "eval", "exec", "exit", "export", "for", "if", "read", "set", "source"),
    *("time", "trap", "type", "ulimit", "umask", "unset", "until", "while"),
}
_OUTPUT_FOR_AGENT = 20_000


@dataclass(frozen=True)
class CheckRun:
    exit_code: int | None
    """None if it timed out."""
    output: str
    seconds: float
    log: Path
    failing_tests: frozenset[str] | None
    """None unless the runner names them, and they explain the whole failure."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def ending(self) -> str:
        return "timed out" if self.exit_code is None else f"failed with exit code {self.exit_code}"

    def as_event(self, name: str) -> Result:
        if self.passed:
            return Result(f"{name} passed in {duration(self.seconds)}", ok=True)
        last_line = one_line(self.output.strip().rpartition("\n")[2], 120)
        return Result(f"{name} {self.ending}: {last_line}", ok=False, log=str(self.log))


class CheckRunner:
    def __init__(self, project: Project, checks: Mapping[str, str], log: RunLog) -> None:
        self._project, self.checks, self._log = project, checks, log

    def require_programs(self, worktree: WorktreeSetup) -> None:
        """Find a check's missing program before an agent is paid, where its name is plain."""
        search_path = worktree.environment.for_checks().get("PATH")
        for name, command in self.checks.items():
            program = command.split()[0]
            is_plain = re.fullmatch(r"\w[\w.+-]*", program) and program not in _SHELL_WORDS
            if is_plain and not shutil.which(program, path=search_path):
                raise cannot_start(name, f"{program} is not installed.")

    async def run(self, name: str, worktree: WorktreeSetup, commit: str, *, again: int = 0) -> CheckRun:
        """The worktree's services must be running. Each try `again` keeps a log of its own."""
        suffix = f"-try{again + 1}" if again else ""
        suffix += "-on-the-base" if worktree.is_base_copy else ""
        log = self._log.folder / f"check-{slug(name)}-{commit[:8]}{suffix}.log"
        argv = ["/bin/sh", "-c", self.checks[name]]
        where = " on the base" if worktree.is_base_copy else ""
        doing = f"running {name}{where}{' again' if again else ''}: {one_line(self.checks[name], 80)}"
        self._log.emit(Progress(doing, done=list(self.checks).index(name), total=len(self.checks)))
        finished, seconds = await self.run_command(
            argv, worktree, worktree.path, worktree.environment.for_checks(), log
        )
        cut = "[... the start of the output is cut ...]\n" if finished.stdout_cut else ""
        output = printable(finished.stdout).replace(f"{worktree.path}/", "")
        exit_code = finished.exit_code if finished.ending == "exit" else None
        # A failure's names are read off its whole output, before that is shortened for the agent.
        tests = failing_tests(cut + output) if exit_code else None
        return CheckRun(exit_code, cut + shorten(output, _OUTPUT_FOR_AGENT), round(seconds, 1), log, tests)

    async def run_command(
        self, argv: Sequence[str], worktree: WorktreeSetup, folder: Path, env: Mapping[str, str], log: Path
    ) -> tuple[Finished, float]:
        """Within the limits on checks. Also returns the seconds that it took once it had its turn."""
        log.unlink(missing_ok=True)
        timeout = self._project.settings.run.check_timeout
        async with self._project.check_slots, worktree.confined() as wrapper:
            started = time.monotonic()
            with wrapped_by(wrapper):
                finished = await run_process(
                    argv, cwd=folder, env=env, timeout=timeout, transcript=log, merge_stderr=True
                )
        return finished, time.monotonic() - started


def cannot_start(name: str, why: str) -> SequantError:
    hint = f"Install what it needs in run.setup, correct run.checks, or add --skip-check {name}."
    return SequantError(f"The check '{name}' cannot start: {why}", code="check_cannot_start", hint=hint)
