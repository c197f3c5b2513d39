"""Obeys trusted people's `/sequant` comments, each once, and acknowledges them."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from sequant.analysis.commands import Command, read_command
from sequant.daemon.case import Case
from sequant.engine.outcome_comment import public
from sequant.integrations.forge import WHOLE_CHANGE, Feedback
from sequant.integrations.tracker import Labelling
from sequant.model.messages import PROMPT
from sequant.model.status import Status
from sequant.util.errors import UsageError
from sequant.util.text import epoch_time, one_line, quoted_markdown

MOST_COMMANDS = 50
"""For each labelling. A script with a person's account could otherwise trade replies with us for ever."""

_USAGE = "After `/sequant`, write `approve`, `retry`, `stop` or an instruction."
_LAST = "That was the last command for now. To give more, take the label off and put it on again."


class Given(NamedTuple):
    id: str
    command: Command
    acknowledge: Callable[[str], Awaitable[object]]
    is_read_by_agents: bool
    """Whether they get the comment as a comment too."""


def command_in(item: Feedback) -> Command | None:
    """A comment on the code stays feedback, which keeps its place with it."""
    may_command = item["kind"] == "comment" and item["about"] == WHOLE_CHANGE and not item.get("by_bot")
    return read_command(item["text"]) if may_command else None


async def on_issue(case: Case, labelling: Labelling) -> list[Given]:
    """Those that are not acknowledged. One that is older than the label was about an earlier order."""
    tracker, issue, found = case.tracker, case.issue, []
    assert issue
    for comment in await tracker.trusted_comments(issue):
        command, key = read_command(comment.text), f"command {comment.id}"
        is_current = epoch_time(comment.at) >= epoch_time(labelling.at)
        if command and is_current and not await tracker.has_comment(issue, key):
            found.append(Given(comment.id, command, partial(tracker.comment, issue, key), True))
    return found


def on_pull_request(case: Case, said: Sequence[Feedback]) -> list[Given]:
    """The acknowledgement is a reply, so no follow-up on any machine takes the command for feedback."""
    if not case.pull:
        return []
    reply = partial(case.forge.reply, case.pull.pull)
    return [
        Given(item["id"], command, partial(reply, answers=[item["id"]]), False)
        for item in said
        if not item["answered"] and (command := command_in(item))
    ]


async def obey(case: Case, commands: Sequence[Given]) -> None:
    """Acting twice does no harm, so a kill at any point loses no command and repeats no comment."""
    claim, obeyed = case.claim, case.claim.state.obeyed
    if not (commands := [given for given in commands if obeyed.get(given.id) != ""]):
        return
    if len(obeyed) >= MOST_COMMANDS and not any(obeyed.values()):
        case.say(f"It has had {MOST_COMMANDS} commands, so no more are obeyed until it is labelled again.")
        return
    await claim.take()
    try:
        for given in commands:
            if given.id not in obeyed and len(obeyed) < MOST_COMMANDS:
                answer = await _carry_out(case, given)
                case.report(f"{_shown(given.command)}: {answer}")
                ending = f" {_LAST}" if len(obeyed) + 1 == MOST_COMMANDS else ""
                obeyed[given.id] = (
                    f"{quoted_markdown(f'Command: {_shown(given.command)}')}\n\n{answer}{ending}"
                )
                await claim.save()
            if text := obeyed.get(given.id):
                await given.acknowledge(text)
                obeyed[given.id] = ""
    finally:
        await claim.release()


def _shown(command: Command) -> str:
    return f"/sequant {command.verb or one_line(command.words, 80)}".strip()


async def _carry_out(case: Case, given: Given) -> str:
    verb, words = given.command
    try:
        if verb == "approve":
            answer = await _approve(case)
        elif verb == "stop":
            answer = await _stop(case)
        elif words:
            case.asks_retry |= verb == "retry"
            return await _instruct(case, words)
        else:
            return _retry(case) if verb else _USAGE
    except UsageError as error:
        return f"Nothing was done. {public(error.message)}"
    is_unread = words and not given.is_read_by_agents
    return f"{answer} The rest of the comment has reached no agent." if is_unread else answer


async def _approve(case: Case) -> str:
    if not case.run:
        raise UsageError("There is no plan yet.")
    await case.service.approve(case.name)
    case.claim.state.is_ordered = not case.on_fleet  # There the message itself wakes the run.
    return "The plan is approved, and the work goes on."


async def _stop(case: Case) -> str:
    state = case.claim.state
    if case.run and case.run.status.can_be_aborted:
        await case.service.abort(case.name)
        await case.reread_run()
    state.is_stopped, state.is_ordered, state.began_from = True, False, None
    return "Stopped, and any work is kept. Nothing more is done until `/sequant retry` or an instruction."


def _retry(case: Case) -> str:
    if _is_running(case):
        return "It is at work already."
    case.asks_retry = True
    _order(case)
    return "It will be tried again."


async def _instruct(case: Case, words: str) -> str:
    state, run = case.claim.state, case.run
    if not run:
        state.prompts = [*state.prompts, words]
    elif run.status.is_delivered or case.session.store.all_messages(run.id)[-1:] != [(PROMPT, words)]:
        await case.service.prompt(case.name, words, now=False)
    if not _is_running(case):
        _order(case)
    return "The next agent call gets this, and so does every later one."


def _order(case: Case) -> None:
    case.claim.state.is_stopped, case.claim.state.is_ordered = False, True


def _is_running(case: Case) -> bool:
    return case.run is not None and case.run.status is Status.RUNNING
