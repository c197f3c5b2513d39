import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from sequant.cli.completion import agent_names
from sequant.display.console import write
from sequant.util.errors import SequantError, unknown_name

if TYPE_CHECKING:
    from sequant.drivers import Availability
    from sequant.engine.project import Project
    from sequant.stacks.detection import Toolchain


def init(
    agent: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: the first that can work here.", autocompletion=agent_names),
    ] = None,
    skills: Annotated[
        bool, Option("--skills", help="Copy the default skills to .claude/skills, for editing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Ask nothing, and take what is detected.")] = False,
) -> None:
    """Write a short settings file, and its schema for editors.

    It is optional, and never overwrites a file.

    Example: sequant init --yes --agent codex
    """
    import asyncio

    from sequant.commands import init as commands
    from sequant.config import SETTINGS_PATH
    from sequant.drivers import get_driver

    chosen = agent and get_driver(agent).name
    project, agents, no_sandbox, is_ignored = asyncio.run(_survey())
    _write_findings(project, agents, no_sandbox)
    settings = ""
    if not (project.root / SETTINGS_PATH).exists():
        asks = not yes and sys.stdin.isatty() and sys.stdout.isatty()
        usual = next(iter(agents), project.settings.run.agent)
        chosen = chosen or (_ask_agent(usual) if asks else usual)
        settings = commands.settings_text(
            chosen,
            project.toolchain,
            _ask_checks(project.toolchain) if asks else None,
            sandbox=not no_sandbox,
        )
    files = {
        SETTINGS_PATH: settings,
        commands.SCHEMA_PATH: json.dumps(commands.schema(), indent=2) + "\n",
    }
    write("")
    for place, text in (*files.items(), *(commands.skill_files(project.root) if skills else ())):
        is_new = commands.create(project.root, place, text)
        write(("wrote   ", "green") if is_new else ("kept    ", "yellow"), place)
    write("")
    if agent and not settings:
        write(f"To use {agent}, set run.agent in {SETTINGS_PATH}.")
    elif settings and chosen in ("command", "acp"):
        write(f"Name your program in run.{chosen}.argv of {SETTINGS_PATH}.")
    if is_ignored:
        write(f"git ignores {SETTINGS_PATH}, so CI jobs and other clones will not have it.")
    if skills:
        write("A skill takes effect once it is committed to the base branch.")
    issue = ("ENG-12" if project.tracker.has_keys else "12") if project.tracker else '--task "Fix ..."'
    write("Next: sequant doctor, then sequant run ", issue)


async def _survey() -> "tuple[Project, dict[str, Availability], SequantError | None, bool]":
    from sequant.commands.init import installed_agents, sandbox_problem
    from sequant.config import SETTINGS_PATH
    from sequant.display.plain import PlainLines
    from sequant.git.locate import locate
    from sequant.service.session import Session

    project = await Session(locate(), PlainLines()).project()
    is_ignored = await project.repository.ask("check-ignore", SETTINGS_PATH)
    return project, await installed_agents(project), await sandbox_problem(project), bool(is_ignored)


def _write_findings(
    project: "Project", agents: "Mapping[str, Availability]", no_sandbox: SequantError | None
) -> None:
    from sequant.commands.init import where_work_ends

    toolchain = project.toolchain
    rows = {
        "forge": where_work_ends(project),
        "setup": [toolchain.setup or "none"],
        "checks": [f"{name}: {command}" for name, command in toolchain.checks.items()]
        or ["none, so no run can end ready until run.checks is set"],
        "agents": [
            f"{name}: {state.problem.message if state.problem else 'ready'}" for name, state in agents.items()
        ]
        or ["none is installed. Get one with: npm install -g @anthropic-ai/claude-code"],
        "sandbox": [no_sandbox.message, no_sandbox.hint or ""] if no_sandbox else ["works here"],
    }
    for label, lines in rows.items():
        for index, line in enumerate(lines):
            write((f"{'' if index else label:<8}", "dim"), line)


def _ask_agent(usual: str) -> str:
    from sequant.drivers import list_driver_names

    while (name := str(typer.prompt("\nWhich agent?", usual, prompt_suffix=" "))) not in list_driver_names():
        mistake = unknown_name("agent", name, list_driver_names())
        write(f"{mistake.message} {mistake.hint}")
    return name


def _ask_checks(toolchain: "Toolchain") -> dict[str, str] | None:
    question = f"Which command runs the tests? [{'as detected' if toolchain.checks else 'none'}]"
    command = typer.prompt(question, "", show_default=False, prompt_suffix=" ").strip()
    others = {name: other for name, other in toolchain.checks.items() if not name.endswith("test")}
    return others | {"test": command} if command else None
