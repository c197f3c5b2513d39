"""What all the issues of one command share: the repository, settings, store, forge and tracker."""

import asyncio
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sequant import integrations
from sequant.config import SETTINGS_PATH, Settings, load_settings
from sequant.drivers import AgentDriver, list_driver_names
from sequant.engine.agents.total_budget import TotalBudget
from sequant.git.client import GitError
from sequant.git.locate import Checkout
from sequant.git.remotes import Remotes
from sequant.git.repository import Repository
from sequant.integrations.forge import Forge
from sequant.integrations.tracker import Tracker
from sequant.model.events import Listener, Notice
from sequant.model.issue import Issue, IssueRef
from sequant.process import tokens
from sequant.stacks.detection import Toolchain, detect_toolchain
from sequant.steps import Clock
from sequant.store import Store
from sequant.store.portable import Exporter
from sequant.util import masking
from sequant.util.errors import UsageError

if TYPE_CHECKING:
    from sequant.sandbox.policy import Policy


@dataclass(frozen=True)
class Base:
    """What a branch starts from. `remote` is None for a base that only this clone has."""

    name: str
    commit: str
    remote: str | None


@dataclass(frozen=True)
class DaemonOrder:
    """What a run knows of the daemon that has started it."""

    comments: Collection[str] = ()
    """The ids of the feedback to answer. The daemon counts its follow-ups, so later comments are its own."""
    may_fix_ci: bool = True
    """If not, its follow-ups are used up, and of the failed checks too only those are answered."""
    has_label: bool = True
    """If not, it hears no command on the issue."""


@dataclass(kw_only=True)
class Project:
    repository: Repository
    store: Store
    settings: Settings
    toolchain: Toolchain
    listener: Listener
    check_slots: asyncio.Semaphore
    forge: Forge | None = None
    tracker: Tracker | None = None
    clock: Clock = field(default_factory=Clock)
    stand_ins: Mapping[str, AgentDriver] = field(default_factory=dict)
    total_budget: TotalBudget | None = None
    daemon: DaemonOrder | None = None
    origin: "Project | None" = None
    """The user's own project, where this one is a copy of a part of its history."""
    missing_token: UsageError | None = None
    """Why the forge that a remote is on goes unused."""
    _noticed: set[str] = field(default_factory=set)

    @classmethod
    async def open(cls, checkout: Checkout, store: Store, listener: Listener) -> Self:
        masking.learn_environment(os.environ)
        checkout = _users_own(checkout, store)
        settings, ignored = load_settings(checkout.root, list_driver_names())
        for variables in (settings.run.env, *(profile.env for profile in settings.profiles.values())):
            masking.learn_environment(variables)
        for url in settings.notify.urls:
            masking.learn(url)
        repository = await Repository.open(checkout)
        tracked = await repository.paths("ls-files", "-z")
        ci_files = [glob for system in integrations.ci_systems() for glob in system.config_files]
        project = cls(
            repository=repository,
            store=store,
            settings=settings,
            toolchain=await detect_toolchain(checkout.root, settings.run, tracked, ci_files),
            listener=listener,
            check_slots=asyncio.Semaphore(settings.run.check_concurrency),
        )
        await project._connect()
        if ignored:
            project.notice(f"These keys of {SETTINGS_PATH} have no effect here: {', '.join(ignored)}.")
        return project

    @property
    def root(self) -> Path:
        """The user's checkout."""
        return (self.origin or self).repository.path

    @property
    def worktree_root(self) -> Path:
        common_dir = self.repository.common_dir
        # Beside the main checkout, so that a start from a linked worktree finds the same place.
        main = common_dir.parent if common_dir.name == ".git" else self.root
        place = self.settings.run.worktree_root or f"../worktrees/{self.repository.name}"
        return (main / Path(place).expanduser()).resolve()

    @cached_property
    def remotes(self) -> Remotes | None:
        return self.forge.remotes if self.forge else Remotes.usual(self.repository.remotes)

    @cached_property
    def exporter(self) -> Exporter:
        return Exporter(checkout=self.root, worktree_root=self.worktree_root, store_root=self.store.root)

    @cached_property
    def sandbox_policy(self) -> "Policy":
        from sequant.sandbox.policy import Policy

        run = self.settings.run
        given = [run.env, *(profile.env for profile in self.settings.profiles.values())]
        own = self.origin or self
        programs = self.toolchain.search_paths(self.worktree_root).get("PATH")
        return Policy(
            repository=self.repository,
            origin=self.origin.repository if self.origin else None,
            settings=self.settings.sandbox,
            hidden=[own.worktree_root],
            given=[*given, {"PATH": programs} if programs else {}],
            passed=[*run.pass_env, *(name for variables in given for name in variables)],
            forge_tokens=[
                *integrations.usual_forge().token_variables,
                *(self.forge.token_variables if self.forge else ()),
                *tokens.holders(),
            ],
            relay=self.forge.relay() if self.forge else None,
        )

    def tracker_of(self, issue: Issue) -> Tracker | None:
        """None for a file or a task, and for an issue from a tracker that the settings no longer name."""
        is_there = issue.url and self.tracker and self.tracker.source_of(IssueRef.parse(issue.source))
        return self.tracker if is_there else None

    def require_tracker(self, what: str) -> Tracker:
        if self.forge and not self.tracker:
            hint = f"Give a Markdown file or --task TEXT, or set tracker.kind in {SETTINGS_PATH}."
            raise UsageError(f"{what} needs a tracker, and {self.forge.name} has none.", hint=hint)
        if not self.tracker:
            raise self.missing_token or integrations.usual_forge().absent(what)
        return self.tracker

    def require_forge(self, what: str) -> Forge:
        if not self.forge:
            raise self.missing_token or integrations.usual_forge().absent(what)
        return self.forge

    async def is_merged(self, pull_request: str | None) -> bool:
        return self.forge is not None and await self.forge.is_merged(pull_request)

    def notice(self, text: str) -> None:
        """Tell the user once, however many issues it concerns."""
        if self.origin:
            self.origin.notice(text)
        elif text not in self._noticed:
            self._noticed.add(text)
            self.listener(Notice(text))

    async def find_base(self, asked: str | None, *, for_pr: bool) -> Base:
        repository = self.repository
        remote = self.remotes.base if self.remotes else None
        name = asked.removeprefix(f"{remote}/") if asked else None
        try:
            name = name or (remote and await repository.default_branch(remote))
            if remote and name and (commit := await repository.fetch(remote, name)):
                return Base(name, commit, remote)
        except GitError as error:
            if for_pr:
                hint = f"Check your connection and login with: git fetch {remote}"
                raise UsageError(error.message, code="fetch_failed", hint=hint) from error
            self.notice(f"Cannot reach {remote}, so the work starts from this clone's own branch.")
        name = name or await repository.ask("symbolic-ref", "--quiet", "--short", "HEAD") or "HEAD"
        if not (commit := await repository.commit_at(name)):
            if await repository.commit_at("HEAD"):
                hint = "List the branches with: git branch --all"
                raise UsageError(
                    f"There is no branch '{name}' to start from.", code="unknown_base", hint=hint
                )
            hint = "Make the first one with: git add . && git commit"
            raise UsageError("This repository has no commits yet.", code="no_commits", hint=hint)
        if for_pr:
            message = f"A pull request cannot target '{name}': {remote} has no such branch."
            raise UsageError(message, code="unknown_base", hint=f"Push it to {remote} first, or add --no-pr.")
        return Base(name, commit, None)

    async def _connect(self) -> None:
        settings = self.settings
        self.forge = await integrations.connect_forge(self.repository, settings, self.notice)
        is_asked_for = settings.forge.kind or settings.forge.url or settings.tracker.kind
        # The first release ran files and tasks in such a repository, to a branch, and scripts rely on that.
        if self.forge and not is_asked_for and (lack := self.forge.missing_token()):
            self.forge, self.missing_token = None, UsageError(lack.message, code=lack.code, hint=lack.hint)
        self.tracker = await integrations.connect_tracker(self.settings, self.forge, self.notice)


def _users_own(checkout: Checkout, store: Store) -> Checkout:
    """An agent has written in an issue's worktree, so its settings, checks and flows must not count."""
    if not store.notes_on(checkout.root).exists():
        return checkout
    if checkout.common_dir.name != ".git":
        message = f"{checkout.root} is an issue's worktree."
        raise UsageError(message, code="in_worktree", hint="Start Sequant in your own checkout.")
    return checkout._replace(root=checkout.common_dir.parent)
