"""`Env`: all that a flow may call."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, overload

from pydantic import BaseModel

from sequant.analysis.challenge import Challenge
from sequant.analysis.evidence import Checks, Delivery, Policy, Review
from sequant.drivers import AgentDriver, ModelUsage
from sequant.engine import ci, meanwhile, outside, pull_request
from sequant.engine.agents.budget import book_own_use
from sequant.engine.context import RunContext
from sequant.engine.delivery import deliver
from sequant.engine.phases import ask, challenge, review
from sequant.engine.phases.dispatch import agents_for, run_phase
from sequant.engine.worktree import rebasing
from sequant.engine.worktree.same_change import carry_review
from sequant.engine.worktree.workspace import WorktreeState
from sequant.integrations.forge import Feedback
from sequant.model.events import Said
from sequant.model.phases import phase_spec
from sequant.model.record import CiState
from sequant.steps import Leave, any_try, current_scope
from sequant.store.entries import MAIN
from sequant.util.errors import SequantError, unknown_name
from sequant.util.names import digest

_WRITE = Leave(write=True, post=False)
_POST = Leave(write=False, post=True)

_METHODS = {
    "agent.ask": "ask",
    "phase.run": "run_phase",
    "checks.run": "run_checks",
    "challenges.take": "take_challenges",
    "review.run": "review",
    "tracker.comment": "comment",
    "pr.open": "open_pr",
    "pr.feedback": "feedback",
    "pr.reply": "reply",
    "pr.wait_for_ci": "wait_for_ci",
    "pr.ci_failures": "ci_failures",
    "worktree.state": "state",
    "worktree.rebase": "rebase",
    "worktree.fork": "fork",
    "worktree.adopt": "adopt",
}


@dataclass(frozen=True)
class Function:
    """A user's function that `env.call` reaches by name, if the step has the leave that it needs."""

    name: str
    leave: Leave
    body: Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class FlowOptions:
    """What the flags and settings ask of the flow. The built-in flow heeds them all; yours may."""

    phases: tuple[str, ...]
    note_phases: tuple[str, ...]
    """Those of `phases` whose answer is meant for the phases after them."""
    fix_rounds: int
    rebase: bool
    best_of: tuple[str, ...]
    policy: Policy
    wait_ci: bool
    challenge: bool


class Prompts(TypedDict):
    all: list[str]
    heeded: int
    """How many of them, from the first, an `exec` or a `loop` has been given."""


class Env:
    """Where a method takes `worktree`, that is a name from `fork`; the default is the issue's own."""

    files: outside.Files
    options: FlowOptions
    issue_name: str
    """As commands take it."""

    def __init__(self, context: RunContext, functions: Mapping[str, Function]) -> None:
        self._context, self._worktrees, self._functions = context, context.worktrees, functions
        config, phases = context.config, context.spec.phases
        self.issue_name = context.spec.name
        self.files = outside.Files(context.log.folder / "files")
        self.options = FlowOptions(
            phases=tuple(phases),
            note_phases=tuple(phase for phase in phases if phase_spec(phase).leaves_notes),
            fix_rounds=config.run.max_iterations if config.run.quality_loop else 0,
            rebase=not config.flags.no_rebase,
            best_of=tuple(config.flags.best_of),
            policy=config.policy,
            wait_ci=config.flags.wait_ci,
            challenge=challenge.is_asked_for(context.project, context.spec),
        )

    async def call(self, name: str, /, **args: Any) -> Any:
        """One of the methods below by its dotted name, or a function that the user registered."""
        if name in _METHODS:
            return await getattr(self, _METHODS[name])(**args)
        if not (function := self._functions.get(name)):
            raise unknown_name("call", name, [*_METHODS, *self._functions])
        _require(function.leave, name)
        result = function.body(**args)
        return await result if isinstance(result, Awaitable) else result

    @overload
    async def ask(self, prompt: str, *, agent: str | None = None, worktree: str = MAIN) -> str: ...

    @overload
    async def ask(
        self, prompt: str, *, schema: type[BaseModel], agent: str | None = None, worktree: str = MAIN
    ) -> dict[str, Any]: ...

    async def ask(
        self,
        prompt: str,
        *,
        schema: type[BaseModel] | None = None,
        agent: str | None = None,
        worktree: str = MAIN,
    ) -> Any:
        """An agent's answer; it may read the worktree. With a `schema`, the answer's checked JSON."""
        chosen = agents_for(self._context, "ask", agent)[0]
        await meanwhile.look(self._context)
        return await ask.ask(self._context, await self._worktrees.get(worktree), chosen, prompt, schema)

    async def run_phase(
        self, phase: str, *, notes: str = "", agent: str | None = None, worktree: str = MAIN
    ) -> str:
        """Run a phase with its skill and brief, and return the agent's final message."""
        if phase_spec(phase).writes:
            _require(_WRITE, f"The {phase} phase")
        await meanwhile.before_paying(self._context)
        return await run_phase(self._context, await self._worktrees.get(worktree), phase, agent, notes)

    async def run_checks(self, *, worktree: str = MAIN) -> Checks:
        """Run the checks, then each test that was named as proof, and the guard on the tests."""
        return await self._context.examiner.examine(await self._worktrees.get(worktree))

    async def take_challenges(self, answer: str, *, worktree: str) -> list[Challenge]:
        """Run the tests that the `challenge` phase wrote in that fork and named in its answer, on the branch.

        Those that fail are committed to it, and from then on `run_checks` and `open_pr` hold it to them.
        """
        _require(_WRITE, "challenges.take")
        copy = await self._worktrees.get(worktree)
        return await self._context.examiner.referee.take(self._worktrees.main, copy, answer)

    async def review(self, *, notes: str = "", agent: str | None = None, worktree: str = MAIN) -> Review:
        """Run `qa` and read its verdict. A tree that has been reviewed keeps its review."""
        agents = agents_for(self._context, "qa", agent)
        workspace = await self._worktrees.get(worktree)
        state = await workspace.state()
        if not self._context.ledger.review(state["tree"]) and await meanwhile.before_paying(self._context):
            state = await workspace.state()
        return await review.review(self._context, workspace, state, agents, notes)

    async def comment(self, text: str, *, key: str | None = None) -> None:
        """Post on the issue, in place of any earlier comment with the same `key`. A replay posts once."""
        _require(_POST, "tracker.comment")
        name = digest(key or [self._context.spec.id, any_try(current_scope().key_for("comment"))])
        await self._context.outages.outlast(lambda: self._context.discussion.post(f"flow-{name}", text))

    async def open_pr(self, *, notes: str = "") -> Delivery:
        """Report, push, and open or update the pull request: a draft unless the evidence is whole."""
        if self._context.config.opens_pr:
            _require(Leave(), "pr.open")
        await meanwhile.before_writing(self._context)
        await ci.look_again(self._context)
        delivery = await deliver(self._context, notes)
        self._worktrees.are_forks_needed = False
        return delivery

    async def feedback(self) -> list[Feedback]:
        """The open pull request's failed CI checks, and what trusted people and bots have asked for on it."""
        return await pull_request.feedback(self._context)

    async def reply(self, text: str, *, answers: Iterable[str] = ()) -> None:
        """Post on the pull request, once for those feedback ids, which then count as answered."""
        _require(_POST, "pr.reply")
        await pull_request.reply(self._context, text, list(answers))

    async def wait_for_ci(self) -> CiState | None:
        """Wait for CI on the pushed commit, for at most `run.ciTimeout`. None if it cannot be read."""
        return await ci.wait(self._context)

    async def ci_failures(self) -> list[str]:
        """The CI checks that were seen to fail on the change as it is now, and have not passed since."""
        return await ci.failures(self._context)

    def note(self, code: str, message: str) -> None:
        """Tell the user of something that the flow has left out, in the record's `notices` too."""
        self._context.discussion.note(code, message)

    async def prompts(self) -> Prompts:
        """What the user has told the run. Every agent call gets all of it, with no help from the flow."""
        discussion = self._context.discussion
        await discussion.read_messages()
        return Prompts(all=discussion.prompts, heeded=self._context.ledger.prompts_heeded.get())

    async def state(self, *, worktree: str = MAIN) -> WorktreeState:
        """The worktree's commit and how it differs from the base. Anything uncommitted is committed first."""
        return await (await self._worktrees.get(worktree)).state()

    async def rebase(self, *, keep_conflicts: bool = False, worktree: str = MAIN) -> list[str]:
        """Bring the branch onto the newest base, and return the files that conflict.

        After a conflict nothing has moved, unless `keep_conflicts` has the merge committed with its markers.
        """
        _require(_WRITE, "worktree.rebase")
        workspace = await self._worktrees.get(worktree)
        conflicts = await rebasing.rebase(workspace, keep_conflicts=keep_conflicts)
        if self._context.spec.trigger == "follow-up" and not conflicts:
            await carry_review(workspace)
        return conflicts

    async def fork(self, name: str) -> str:
        """Make a second worktree from the issue's own as it is now, and return its name."""
        _require(_WRITE, "worktree.fork")
        return await self._worktrees.fork(name)

    async def adopt(self, worktree: str) -> None:
        """Merge a fork's work into the issue's own branch."""
        _require(_WRITE, "worktree.adopt")
        await self._worktrees.adopt(worktree)

    async def path(self, *, worktree: str = MAIN) -> Path:
        """The worktree's folder. Do not return it from a step: it may differ when the run is resumed."""
        return (await self._worktrees.get(worktree)).path

    async def allow(self, *, tokens: int = 0, usd: float = 0) -> None:
        """Before a model call of the flow's own: park the run unless the budget has that much room."""
        await self._context.budget.require_room(tokens, usd)

    async def used(
        self,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cost_usd: float | None = None,
        model: str | None = None,
    ) -> None:
        """Book a model call of the flow's own in the issue's counts."""
        await book_own_use(
            self._context.ledger, ModelUsage(input_tokens, output_tokens, cost_usd=cost_usd), model
        )

    def tell(self, part: str, *, reasoning: bool = False) -> None:
        """Stream text to whoever follows the run."""
        self._context.log.emit(Said(part, reasoning=reasoning, from_flow=True))

    def description(self, version: str) -> dict[str, Any]:
        """The settings that the run with this `version` started on, credentials masked."""
        if not (settings := self._context.ledger.settings_at(version).get()):
            raise SequantError(f"No run of this issue has the version '{version}'.", code="unknown_version")
        return dict(settings)

    async def fetch(
        self, url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, json: Any = None
    ) -> outside.Response:
        """An HTTP request, which reaches only the hosts in `flows.allowedHosts`, redirects included."""
        return await outside.fetch(
            self._context.config.settings.flows.allowed_hosts, method, url, headers or {}, json
        )

    def secret(self, name: str) -> str:
        """An environment variable, whose value is from now on masked wherever Sequant writes."""
        return outside.secret(name)

    @property
    def providers(self) -> Mapping[str, AgentDriver]:
        """The driver of every agent and profile, by name."""
        return {name: self._context.agents.named(name).driver for name in self._context.agents.names}

    def stand_in(self, agent: str) -> AgentDriver | None:
        """The scripted stand-in that a test has put in an agent's place."""
        return self._context.project.stand_ins.get(agent)

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._context.project.clock.now(), UTC)

    async def sleep(self, seconds: float) -> None:
        await self._context.project.clock.sleep(seconds)


def _require(needed: Leave, what: str) -> None:
    leave = current_scope().leave
    if leave & needed != needed:
        lacking = "write" if needed.write and not leave.write else "post"
        hint = "Leave comes from the profile, and a step can only narrow it."
        raise SequantError(
            f"{what} needs leave to {lacking}, which this step lacks.", code="no_leave", hint=hint
        )
