"""The phase executor: gets one answer from an agent, through throttles, spent quotas and budgets."""

import contextlib
import math
import random
import shlex
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sequant.analysis.verdict import read_question
from sequant.drivers import AgentPhaseConfig, AgentPhaseResult, ResumeHandle, Skill
from sequant.engine import meanwhile, pull_request
from sequant.engine.agents.budget import usage_of
from sequant.engine.agents.resolver import Agent
from sequant.engine.context import RunContext
from sequant.engine.phases import briefs
from sequant.engine.phases.call import AgentCall, SavedSession, scratch_of
from sequant.engine.phases.skills import lay_skill
from sequant.engine.worktree.changes import work_so_far
from sequant.engine.worktree.workspace import Workspace
from sequant.model.record import RecordedError
from sequant.process.launcher import Wrapper
from sequant.process.runner import leftovers_ended_last
from sequant.steps import any_try, current_scope
from sequant.store import Cooldown
from sequant.store.entries import Answer
from sequant.util.errors import BillingError, SequantError
from sequant.util.names import digest
from sequant.util.retry import retrying
from sequant.util.text import duration, epoch_time, one_line

if TYPE_CHECKING:
    from sequant.sandbox.worktree import Sandbox

_BACKOFFS = (1, 3, 9, 27)
_LEAVES_THE_CONVERSATION_SOUND = ("timeout", "stalled", "budget")


@dataclass(frozen=True, kw_only=True)
class Task:
    phase: str
    agent: Agent
    brief: str
    read_only: bool
    about: str
    """Tells this task from the others in its step. A task that was answered is not asked again on replay."""
    builds: bool = False
    """Whether it is the agent's job here to make the change that the user asks for."""
    shows_issue: bool = True
    """Whether the brief holds the issue, so that its comments belong with it."""
    findings: str = ""
    """What is to be fixed, for the images that reviewers have put in it."""


@dataclass(eq=False)
class _CallFailed(Exception):
    agent: Agent
    error: SequantError
    had_session: bool


def _has_spent(allowance: float | None, result: AgentPhaseResult) -> bool:
    """Whether the agent stopped at the limit that it was given, and not at one of its own."""
    error, cost = result.structured_error, usage_of(result.model_usage.values()).known_cost_usd
    return bool(error and error.code == "budget" and allowance and cost >= allowance)


class Conversation:
    """A task's first answer, and any follow-ups to it."""

    def __init__(self, context: RunContext, workspace: Workspace, task: Task) -> None:
        self._context, self._workspace, self._task = context, workspace, task
        self._key = current_scope().key_for(digest(task.phase, task.agent.name, task.about, workspace.name))
        # The same for every try of the step, so that a call which timed out is gone on with.
        self._session = SavedSession(context.log.folder, digest(any_try(self._key)))
        self._answers: list[Answer] = []
        self._throttles = 0

    async def answer(self, follow_up: str | None = None) -> Answer:
        """An agent that asks a question parks the run, and goes on when there is a reply."""
        ledger, discussion = self._context.ledger, self._context.discussion
        while True:
            asked_at = ledger.discussion_at(f"{self._key}/{len(self._answers)}")
            answer = await self.next_answer(follow_up)
            question, since = read_question(answer.text), asked_at.get()
            if not (question and since):
                return answer
            await pull_request.repeat_question(self._context, question)
            await discussion.ask(question, since, key="question")
            follow_up = briefs.AFTER_QUESTION

    async def next_answer(self, follow_up: str | None = None) -> Answer:
        turn = f"{self._key}/{len(self._answers)}"
        while not (answer := self._context.ledger.answer(turn).get()):
            self._throttles = 0
            await retrying(partial(self._call, turn, follow_up), _CallFailed, self._recover)
        self._answers.append(answer)
        return answer

    async def _call(self, turn: str, follow_up: str | None) -> None:
        """Saves the answer, if there is one. Raises `_CallFailed`."""
        context, task, workspace, ledger = self._context, self._task, self._workspace, self._context.ledger
        await context.budget.require_room()
        agent = await self._available_agent()
        await context.discussion.before_paying()
        comments = self._comments()
        images = await context.discussion.images(comments, task.findings) if task.shows_issue else {}
        if images and not agent.driver.takes_images:
            context.discussion.note_images_unseen(agent.name)
        session = self._session.handle_for(agent, workspace.path)
        cut_short = ledger.was_cut_short(any_try(turn))
        resumes = cut_short.get()
        handle = session if resumes or follow_up else None
        workspace.setup.hide_litter(agent.driver.litter)
        turn_in_worktree = workspace.reading(task.phase) if task.read_only else workspace.writing()
        async with (
            self._services(),
            turn_in_worktree,
            context.budget.allowance() as allowance,
            self._confined(agent, images.values()) as wrapper,
            leftovers_ended_last(),
        ):
            # Others may have spent the rest while this call waited for its turn.
            if reached := context.budget.shortfall():
                raise _CallFailed(agent, reached, had_session=bool(session))
            if follow_up and handle:
                prompt, skill = briefs.follow_up(task.phase, follow_up), None
            else:
                prompt, skill = await self._whole_prompt(agent, follow_up, resumes)
            await context.discussion.read_messages()
            prompts, state = context.discussion.prompts, context.discussion.state
            prompt = briefs.with_images(briefs.with_comments(prompt, comments), images)
            prompt = briefs.with_prompts(prompt, prompts)
            config = self._config(agent, skill, handle)
            config = replace(config, max_cost_usd=allowance, images=tuple(images.values()))
            cut_short.set(True)
            try:
                call = AgentCall(agent, task.phase, self._session, context, workspace.name)
                result = await call.make(prompt, config, wrapper)
                if result.success:
                    answer = Answer(
                        text=result.output, cut=result.output_cut, agent=agent.name, phase=task.phase
                    )
                    ledger.answer(turn).set(answer)
                    ledger.discussion_at(turn).set(state)
                    self._book_prompts(len(prompts))
                    context.discussion.book_comments(comments)
                    cut_short.clear()
            finally:
                await ledger.save()
        if _has_spent(allowance, result) and not context.budget.shortfall():
            return  # That was only its share of the command's budget, and the next call gets another.
        if not result.success:
            unexplained = SequantError(f"{agent.name} failed and gave no reason.", code="agent_failed")
            raise _CallFailed(agent, result.structured_error or unexplained, had_session=bool(session))
        self._warn_if_uncapped(agent, result)

    @contextlib.asynccontextmanager
    async def _services(self) -> AsyncIterator[None]:
        """A service that fails on a changed branch may be what the agent must fix."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._workspace.setup.services_running())
            except SequantError as error:
                if error.code != "service_failed" or not await self._has_work():
                    raise
                self._context.log.notice(f"The agent works without services. {one_line(error.message)}")
            yield

    def _confined(
        self, agent: Agent, images: Iterable[Path]
    ) -> contextlib.AbstractAsyncContextManager[Wrapper | None]:
        def enter(sandbox: "Sandbox") -> contextlib.AbstractAsyncContextManager[Wrapper]:
            config = self._config(agent, None, None)
            access = agent.driver.sandbox_access(config)
            access = replace(access, read=[*access.read, *images])
            return sandbox.for_agent(access, config.scratch, read_only=config.read_only)

        return self._workspace.setup.confined(enter)

    async def _has_work(self) -> bool:
        status = await self._workspace.git.status()
        return bool(status.changed) or status.head != self._workspace.branch.base_commit

    async def _recover(self, failure: _CallFailed, tries: int) -> bool:
        error = failure.error
        if isinstance(error, BillingError) or error.needs_login:
            self._start_cooldown(failure.agent, error)
        elif error.code == "interrupted":
            self._context.log.notice(
                f"{self._task.phase} is interrupted for your prompt, and goes on with it."
            )
        elif error.code == "budget":
            await self._context.budget.wait_for_more()
        elif error.code == "session_lost" and failure.had_session:
            self._session.forget()
        elif error.retryable:
            await self._back_off(error)
        else:
            if error.code not in _LEAVES_THE_CONVERSATION_SOUND:
                self._session.forget()
            raise self._explained(error)
        return True

    def _comments(self) -> list[str]:
        every = self._context.issue.comments if self._task.shows_issue else ()
        given = briefs.fitting(every)
        if len(given) < len(every):
            message = "Left out the issue's oldest comments, since they are too long for a prompt."
            self._context.discussion.note("comment_left_out", message)
        return given

    def _book_prompts(self, given: int) -> None:
        """A turn that only asks for a commit does not act on a prompt that came just before it."""
        ledger = self._context.ledger
        ledger.prompts_read.set(given)
        is_at_work = not self._answers or read_question(self._answers[-1].text)
        if self._task.builds and is_at_work:
            ledger.heed_prompts(given)

    async def _back_off(self, error: SequantError) -> None:
        context, run = self._context, self._context.config.run
        if run.retry and self._throttles < len(_BACKOFFS):
            pause = run.backoff_seconds * _BACKOFFS[self._throttles] * random.uniform(0.75, 1.25)
            self._throttles += 1
            context.log.notice(f"{error.message} Trying again in {duration(pause)}.")
            await context.project.clock.sleep(pause)
        else:
            await context.outages.wait_a_while(error)
            self._throttles = 0

    async def _whole_prompt(
        self, agent: Agent, follow_up: str | None, resumes: bool
    ) -> tuple[str, Skill | None]:
        task, workspace = self._task, self._workspace
        skill, inline = await lay_skill(workspace, task.phase, agent.driver)
        prompt = briefs.assemble(
            task.brief,
            skill=inline,
            instructions=agent.profile.instructions,
            work_so_far=await work_so_far(workspace) if resumes and not task.read_only else None,
            follow_up=(self._answers[-1].text, follow_up) if follow_up else None,
        )
        return prompt, skill

    def _config(self, agent: Agent, skill: Skill | None, handle: ResumeHandle | None) -> AgentPhaseConfig:
        context, task, run = self._context, self._task, self._context.config.run
        sandboxed = context.config.is_sandboxed
        return AgentPhaseConfig(
            cwd=self._workspace.path,
            checkout=context.project.root,
            phase=task.phase,
            env=self._workspace.agent_environment(task.phase, agent.profile.env),
            scratch=scratch_of(agent, context.log.folder, apart=sandboxed and task.read_only),
            sandboxed=sandboxed,
            options=agent.options,
            skill=skill,
            read_only=task.read_only,
            model=agent.model,
            effort=agent.effort,
            resume=handle,
            project_tool_servers=run.mcp,
            timeout=run.timeout,
            idle_timeout=run.idle_timeout,
        )

    async def _available_agent(self) -> Agent:
        """The task's own agent, or the first fallback that has quota. With none, wait for the earliest."""
        context, own, phase = self._context, self._task.agent, self._task.phase
        agents = [own, *context.agents.fallbacks(phase)]
        while True:
            cooldowns = []
            for agent in agents:
                cooldown = self._cooldown(agent)
                if not cooldown:
                    if agent is not own:
                        context.log.notice(
                            f"{own.name} is out of quota or logged out, so {agent.name} takes {phase}."
                        )
                    return agent
                cooldowns.append(cooldown)
            earliest = min(cooldowns, key=lambda cooldown: cooldown.until or math.inf)
            await context.outages.wait_out(earliest.error.exception(), earliest.until)
            await meanwhile.look(context)

    def _cooldown(self, agent: Agent) -> Cooldown | None:
        project = self._context.project
        if not (cooldowns := project.store.cooldowns(project.clock.now())):
            return None
        config = self._config(agent, None, None)
        accounts = [agent.account(config), *agent.former_accounts(config)]
        return next((cooldowns[it] for it in accounts if it in cooldowns), None)

    def _start_cooldown(self, agent: Agent, error: SequantError) -> None:
        project, until = self._context.project, None
        if reset := error.metadata.get("resetsAt"):
            now = project.clock.now()
            wait = epoch_time(reset) - now
            # Clocks disagree, so go a little past the reset; one that is already past says the same of more.
            margin = min(max(wait / 20, 1), 60)
            until = now + (wait + margin if wait > 0 else 60)
        self._context.log.notice(error.message)
        account = agent.account(self._config(agent, None, None))
        project.store.start_cooldown(account, Cooldown(until, RecordedError.of(error)))

    def _warn_if_uncapped(self, agent: Agent, result: AgentPhaseResult) -> None:
        project, caps, models = self._context.project, self._context.budget.caps, result.model_usage.values()
        if caps.usd and not any(model.cost_usd is not None for model in models):
            project.notice(f"{agent.name} reports no cost, so the dollar budget cannot cover it.")
        total = project.total_budget
        if total and not (total.needs_prices or models):
            project.notice(f"{agent.name} reports neither cost nor tokens, so no daily cap can cover it.")
        if total and total.needs_prices and not any(model.cost_usd is not None for model in models):
            message = f"{agent.name} reports no cost, so --total-budget-usd cannot cover it."
            self._context.discussion.note("cost_unknown", message)
        if caps.tokens and not models:
            project.notice(f"{agent.name} reports no tokens, so the token budget cannot cover it.")

    def _explained(self, error: SequantError) -> SequantError:
        logs = f"sequant logs {shlex.quote(self._context.issue.name)} --phase {self._task.phase}"
        error.hint = " ".join(filter(None, [error.hint, f"See what it did with: {logs}"]))
        error.metadata["phase"] = self._task.phase
        return error
