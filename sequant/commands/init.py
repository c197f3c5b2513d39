"""What `sequant init` finds out and writes. No file that exists is ever written to."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sequant.config import SETTINGS_PATH, Flags
from sequant.config.schema import settings_schema
from sequant.drivers import Availability, list_driver_names, loadable_drivers
from sequant.engine.agents.resolver import AgentResolver
from sequant.engine.phases.skills import SKILL_FOLDERS
from sequant.engine.project import Project
from sequant.engine.worktree import sandboxing
from sequant.integrations import FORGES
from sequant.scheduler.preflight import availability
from sequant.skills import default_skills
from sequant.stacks.detection import Toolchain
from sequant.util.errors import SequantError, UsageError

SCHEMA_PATH = ".sequant/settings.schema.json"

_REDIS = {"start": "redis-server --port $SEQUANT_PORT", "ready": "redis-cli -p $SEQUANT_PORT ping"}


async def installed_agents(project: Project) -> dict[str, Availability]:
    """Those that can work now come first."""
    resolver = AgentResolver(project.settings, Flags(), {})

    async def look(name: str) -> Availability:
        try:
            return await availability(project, resolver.named(name))
        except SequantError as error:
            return Availability(problem=error)

    found = zip(resolver.names, await asyncio.gather(*map(look, resolver.names)), strict=True)
    return {
        name: state
        for name, state in sorted(found, key=lambda pair: bool(pair[1].problem))
        if not (state.problem and state.problem.code in ("not_installed", "not_configured"))
    }


async def sandbox_problem(project: Project) -> SequantError | None:
    try:
        await sandboxing.check_backend()
        if head := await project.repository.commit_at("HEAD"):
            await sandboxing.check_settings(project, head)
    except SequantError as error:
        return error
    return None


def where_work_ends(project: Project) -> list[str]:
    if lack := project.missing_token:
        return [f"{lack.message} Until then, runs end at a branch.", lack.hint or ""]
    if forge := project.forge:
        return [f"{forge.slug} on {forge.host}"]
    hint = f"If a remote is on one, set forge.kind in {SETTINGS_PATH} to one of: {', '.join(FORGES.by_name)}."
    return ["none was recognized, so runs end at a branch", *([hint] if project.repository.remotes else [])]


def schema() -> dict[str, Any]:
    return settings_schema({name: driver.options_type for name, driver in loadable_drivers().items()})


def settings_text(
    agent: str, toolchain: Toolchain, own_checks: Mapping[str, str] | None, *, sandbox: bool
) -> str:
    """What was detected stays a comment, since the right commands can differ on the next machine."""
    checks = _entry("checks", own_checks or toolchain.checks or {"test": "make test"})
    argv = _entry("command", {"argv": ["./my-agent"]})
    own_program = ["// The program reads its prompt on stdin and answers on stdout.", argv, ""]
    lines = [
        "// Readies each new worktree. Detected at every run unless it is set here.",
        f"// {_entry('setup', toolchain.setup or '')}",
        "",
        "// All must pass before the review. Detected at every run unless they are set here.",
        checks if own_checks else f"// {checks}",
        "",
        "// Servers that the checks need, such as a database. Each worktree gets its own, on $SEQUANT_PORT.",
        f"// {_entry('services', {'redis': _REDIS})}",
        "",
        "// Untracked files that a worktree needs. Their values are masked, and never pushed.",
        f"// {_entry('copy', ['.env'])}",
        "",
        "// An issue is parked when it has used this much.",
        f"// {_entry('budget', {'tokens': 2_000_000, 'usd': 20})}",
        "",
        *(own_program if agent == "command" else []),
        *([_entry("acp", {"argv": ["my-agent", "--acp"]}), ""] if agent == "acp" else []),
        f"// One of: {', '.join(list_driver_names())}.",
        _entry("agent", agent).removesuffix(","),
    ]
    body = "\n".join(line and f"    {line}" for line in lines)
    top = [
        _entry("$schema", f"./{Path(SCHEMA_PATH).name}"),
        "// Agents and checks see only the worktree and your toolchains, and reach only known hosts.",
        ("" if sandbox else "// ") + _entry("sandbox", {"enabled": True}),
    ]
    head = "\n".join(f"  {line}" for line in top)
    return f'{{\n{head}\n  "run": {{\n{body}\n  }}\n}}\n'


def skill_files(root: Path) -> Iterator[tuple[str, str]]:
    """Each default skill's place and text. The place is that of the project's own, if it has one."""
    for phase, default in default_skills().items():
        places = [f"{folder}/{phase}/SKILL.md" for folder in SKILL_FOLDERS]
        taken = (place for place in places if (root / place).exists())
        yield next(taken, places[0]), default.read_text(encoding="utf-8")


def create(root: Path, place: str, text: str) -> bool:
    """False if something is there already."""
    path = root / place
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        hint = "Check that its folder is one, and that you may write to it."
        raise UsageError(f"Cannot write {place}: {error.strerror}.", code="unwritable", hint=hint) from error
    return True


def _entry(key: str, value: object) -> str:
    return f'"{key}": {json.dumps(value)},'
