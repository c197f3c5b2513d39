"""One check on one commit, run as often and in as many places as it takes to know what its result means."""

from dataclasses import dataclass

from sequant.analysis.evidence import CheckResult
from sequant.analysis.proof import split_selector
from sequant.analysis.visible import visible_body
from sequant.engine.checks.ownership import changed_tests, is_named_in, mentioned
from sequant.engine.checks.rewrites import Rewrite, lift_rewrite, untracked_files
from sequant.engine.checks.runner import CheckRun, CheckRunner, cannot_start
from sequant.engine.checks.surroundings import missing_from_check, withheld_remark
from sequant.engine.worktree.base_copy import BaseCopy
from sequant.engine.worktree.setup import WorktreeSetup
from sequant.engine.worktree.workspace import Workspace
from sequant.git.worktree import Worktree
from sequant.model.issue import Issue
from sequant.steps import current_scope
from sequant.store.entries import BaseRun
from sequant.util.beneath import remove_beneath
from sequant.util.text import one_line, shorten, some

_CANNOT_START = (126, 127)
_NO_PYTEST = ": No module named pytest"
_BASE_OUTPUT_KEPT = 6000


@dataclass(frozen=True)
class CheckOutcome:
    result: CheckResult
    finding: str = ""
    """For an agent, if it failed."""
    excuse: str = ""
    """For a person, if it failed in a way that no round of fixing is to be paid for."""
    remark: str = ""


@dataclass(frozen=True)
class CheckTrial:
    name: str
    commit: str
    workspace: Workspace
    runner: CheckRunner
    base_copy: BaseCopy
    issue: Issue

    async def run(self, *, takes_rewrite: bool) -> CheckOutcome | Rewrite:
        workspace, failure = self.workspace, None
        found = await untracked_files(workspace.git) if self._earlier else set()
        for again in range(workspace.project.settings.run.check_retries + 1):
            if again and not workspace.has_several_readers:
                # A test that writes its missing snapshot passes the second time, yet never in a fresh clone.
                for file in await untracked_files(workspace.git) - found:
                    remove_beneath(workspace.path, file)
            run = await self.runner.run(self.name, workspace.setup, self.commit, again=again)
            rewrite = await self._rewrite()
            if (
                rewrite
                and takes_rewrite
                and current_scope().leave.write
                and not workspace.has_several_readers
            ):
                return rewrite
            if rewrite and run.passed:
                return self._unsettled(run, rewrite)
            workspace.log.emit(run.as_event(self.name))
            if run.passed:
                return await self._flaky(failure, run) if failure else CheckOutcome(self._result(run))
            failure = run
        return await self._failed(run)

    @property
    def _earlier(self) -> list[str]:
        names = list(self.runner.checks)
        return names[: names.index(self.name)]

    async def _rewrite(self) -> Rewrite | None:
        """Also puts the commit's files back. What the check rewrites on the base too is not this branch's."""
        workspace = self.workspace
        files = await _rewritten(workspace.git, self.commit)
        if not files:
            if len(self.runner.checks) > 1:
                await workspace.undo_edits(f"The check '{self.name}'", self.commit)
            return None
        own = set((await workspace.state_at(self.commit))["files"])
        if not own.issuperset(files):
            as_ever = (await self._on_base()).rewritten
            files = [file for file in files if file in own or file not in as_ever]
        rewrite = await lift_rewrite(workspace, self.name, self.commit, files) if files else None
        await workspace.undo_edits(f"The check '{self.name}'", self.commit)
        return rewrite

    def _unsettled(self, run: CheckRun, rewrite: Rewrite) -> CheckOutcome:
        excuse = f"{rewrite}, and that could not be settled by a commit, so it has not passed."
        self.workspace.log.notice(excuse)
        return CheckOutcome(self._result(run, passed=False), finding=excuse, excuse=excuse)

    async def _flaky(self, failure: CheckRun, run: CheckRun) -> CheckOutcome:
        tests = sorted(failure.failing_tests or ())
        reported = "\n".join(tests) or failure.output
        if own := mentioned(await changed_tests(self.workspace, self.commit), reported):
            why = f"failed and then passed on the same commit. {some(own)} is new or changed here, and flaky."
            return CheckOutcome(self._result(run, passed=False), finding=self._finding(why, failure))
        if await self._is_the_work(tests):
            why = (
                f"failed and then passed on the same commit. This issue is about {some(tests)}, still flaky."
            )
            return CheckOutcome(self._result(run, passed=False), finding=self._finding(why, failure))
        which = f" ({some(tests)})" if tests else ""
        remark = f"The check '{self.name}' is flaky: it failed{which}, and then passed on the same commit."
        self.workspace.log.notice(remark)
        return CheckOutcome(self._result(run), remark=remark)

    async def _failed(self, run: CheckRun) -> CheckOutcome:
        workspace, on_base = self.workspace, await self._on_base()
        if on_base.passed:
            return CheckOutcome(self._result(run), finding=self._finding(f"{run.ending}.", run))
        # Without a set-up, no commit could install it.
        lacks_pytest = run.output.rstrip().endswith(_NO_PYTEST) and not workspace.project.toolchain.setup
        if run.exit_code in _CANNOT_START or lacks_pytest:
            raise cannot_start(self.name, one_line(run.output[-300:], 300))
        result = self._result(run) | {"fails_on_base": True}
        finding = self._finding(f"{run.ending}. It fails on the base too.", run)
        tests = sorted(run.failing_tests or ())
        if not await self._is_the_work(tests):
            command, base = self.runner.checks[self.name], workspace.branch.base_commit
            if error := await missing_from_check(
                workspace.project, workspace.setup, self.name, command, base, on_base.output
            ):
                raise error
            if tests and set(on_base.failing_tests).issuperset(tests):
                listed = some(tests, 20)
                excuse = f"The check '{self.name}' fails, but only where the base fails too: {listed}."
                excuse += await withheld_remark(workspace.project, workspace.setup, base)
                return CheckOutcome(result, finding=finding, excuse=excuse)
        return CheckOutcome(result, finding=finding)

    async def _is_the_work(self, tests: list[str]) -> bool:
        """Whether the issue or a proof names one of them, or the branch changes it."""
        if not tests:
            return False
        claims = self.workspace.ledger.claims(self.workspace.name).values()
        named = "\n".join([self.issue.title, visible_body(self.issue), *self.issue.comments])
        if any(is_named_in(test, named) or any(_selects(claim, test) for claim in claims) for test in tests):
            return True
        return bool(mentioned(await changed_tests(self.workspace, self.commit), "\n".join(tests)))

    async def _on_base(self) -> BaseRun:
        base = self.workspace.branch.base_commit
        saved = self.workspace.ledger.run_on_base(base, self.runner.checks[self.name])
        while not (known := saved.get()):
            async with (
                self.base_copy.at(base) as copy,
                self.workspace.setup.services_out_of_the_way(),
                copy.services_running(),
            ):
                run = await self._run_in_copy(copy, base)
                rewritten = await _rewritten(copy.git, base)
            output = "" if run.passed else shorten(run.output, _BASE_OUTPUT_KEPT)
            saved.set(BaseRun(run.passed, output, sorted(run.failing_tests or ()), rewritten))
        return known

    async def _run_in_copy(self, copy: WorktreeSetup, base: str) -> CheckRun:
        run = await self.runner.run(self.name, copy, base)
        if run.passed or not self._earlier:
            return run
        # It may need what an earlier check makes, as tests need a build.
        for name in self._earlier:
            await self.runner.run(name, copy, base)
        await copy.git.force_checkout("--detach", base)
        return await self.runner.run(self.name, copy, base, again=1)

    def _result(self, run: CheckRun, *, passed: bool = True) -> CheckResult:
        command = self.runner.checks[self.name]
        return CheckResult(
            name=self.name,
            command=command,
            passed=passed and run.passed,
            seconds=run.seconds,
            fails_on_base=False,
            failing_tests=sorted(run.failing_tests or ())[:20],
        )

    def _finding(self, what: str, run: CheckRun) -> str:
        return f"The check '{self.name}' {what}\n$ {self.runner.checks[self.name]}\n{run.output}"


def _selects(selector: str, test: str) -> bool:
    """A selector's file holds other tests too, so with a name in it only that counts."""
    path, name = split_selector(selector)
    return bool(mentioned([name.rpartition("::")[2] or path], test)) if selector else False


async def _rewritten(git: Worktree, commit: str) -> list[str]:
    """The commit's files that are no longer as it has them."""
    options = ("--name-only", "--no-renames", "--diff-filter=a", "--ignore-submodules", "-z")
    return await git.paths("diff", *options, commit, "--")
