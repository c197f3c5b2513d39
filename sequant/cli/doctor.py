import textwrap
from typing import Annotated

import typer
from typer import Argument, Option

from sequant.cli import options as shared
from sequant.cli.boundary import FAILED
from sequant.cli.flags import with_flags
from sequant.config import Flags
from sequant.display.console import write, write_json
from sequant.display.plain import PlainLines
from sequant.util.errors import UsageError
from sequant.util.text import count

_MARKS = {"ok": ("✓", "green"), "note": ("-", "yellow"), "fault": ("✗", "red")}
_NEXT = 'No fault found. Next: sequant run with an issue, a Markdown file or --task "Fix ..."'


@with_flags("sandbox", sandbox={"help": "Try it all in the sandbox. Default: as the settings say."})
def doctor(
    agents: Annotated[
        list[str] | None, Argument(help="The drivers to probe. Default: all.", show_default=False)
    ] = None,
    probe: Annotated[
        bool, Option("--probe", help="Hold the installed agents to the driver contract, on a scripted model.")
    ] = False,
    checks: Annotated[
        bool,
        Option(
            "--checks", help="Run set-up, services and the checks on the base, in place of looking at agents."
        ),
    ] = False,
    *,
    flags: Flags,
    as_json: shared.Json = False,
) -> None:
    """Check git, the forge, settings, checks, skills and each agent. Nothing is billed.

    Example: sequant doctor --probe codex
    """
    import asyncio

    from sequant.commands.doctor import diagnose, probe_drivers
    from sequant.commands.finding import Finding

    if agents and not probe:
        raise UsageError(
            "Agents are named only for --probe.", hint=f"Try: sequant doctor --probe {agents[0]}"
        )
    if probe and checks:
        raise UsageError("--probe cannot be combined with --checks.", hint="Run one after the other.")
    findings: list[Finding] = []

    async def gather() -> None:
        async for finding in (
            probe_drivers(agents or [], sandboxed=bool(flags.sandbox))
            if probe
            else diagnose(PlainLines(), runs_checks=checks, flags=flags)
        ):
            findings.append(finding)
            if not as_json:
                detail = finding.detail.replace("\n", f"\n{'':<15}")
                write(_MARKS[finding.level], f" {finding.subject:<{22 if probe else 12}} {detail}".rstrip())
                if finding.hint:
                    write((textwrap.indent(finding.hint, " " * 15), "dim"))

    asyncio.run(gather())
    faults = sum(finding.level == "fault" for finding in findings)
    if as_json:
        write_json({"findings": findings})
    elif not probe:
        if checks:
            write(("\nThe agents were not looked at. Plain `sequant doctor` does that.", "dim"))
        write("\n", f"Mend the {count(faults, 'fault')} above, and try this again." if faults else _NEXT)
    raise typer.Exit(FAILED if faults else 0)
