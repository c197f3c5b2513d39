"""`doctor --checks`: set-up, services and checks on the base, as a run would have them, with no agent."""

from collections.abc import AsyncIterator

from sequant.commands.finding import Finding
from sequant.commands.scratch import Scratch, scratch_worktree
from sequant.config import SETTINGS_PATH
from sequant.engine.checks.surroundings import missing_from_check
from sequant.engine.config import Config
from sequant.engine.project import Base, Project
from sequant.engine.worktree.setup import MAY_LACK
from sequant.model.events import Event, Notice
from sequant.util.errors import SequantError
from sequant.util.text import duration, last_lines, some


async def try_checks(project: Project, base: Base, config: Config) -> AsyncIterator[Finding]:
    subject, heard = "worktree", list[Event]()
    try:
        async with scratch_worktree(project, base.commit, config, "doctor", heard.append) as scratch:
            subject = "setup"
            await scratch.setup.set_up()
            if project.toolchain.setup:
                yield Finding(subject, "ok", f"passed on {base.name}")
            subject = "services"
            async with scratch.setup.services_running():
                if config.run.services:
                    yield Finding(subject, "ok", f"{', '.join(config.run.services)} got ready")
                for name in config.checks:
                    yield await _check(project, scratch, name, base)
    except SequantError as error:
        yield Finding(subject, "fault", error.message, error.hint)
    for notice in (event for event in heard if isinstance(event, Notice)):
        yield Finding("worktree", "note", notice.text)


async def _check(project: Project, scratch: Scratch, name: str, base: Base) -> Finding:
    subject, command = f"check {name}", scratch.checks[name]
    *failures, run = await scratch.check(name, base.commit)
    if not run.passed:
        cause = await missing_from_check(project, scratch.setup, name, command, base.commit, run.output)
        hint = f"Its whole output: {run.log}. Fix {base.name}, or set run.checks in {SETTINGS_PATH}."
        hint += MAY_LACK if scratch.setup.sandbox else ""
        detail = f"{run.ending} on {base.name}: {command}\n{last_lines(run.output)}".strip()
        return Finding(subject, "fault", detail, f"{cause.message} {cause.hint}" if cause else hint)
    passed = f"passed on {base.name} in {duration(run.seconds)}"
    if failures:
        return Finding(
            subject, "note", f"{passed}, but it is flaky: it failed first", f"See {failures[0].log}"
        )
    if rewritten := (await scratch.git.status()).changed:
        return Finding(subject, "note", f"{passed}, but it rewrote {some(rewritten)}")
    return Finding(subject, "ok", passed)
