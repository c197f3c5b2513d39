"""Runs the test that was named for each criterion, on the head and on the base."""

import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from sequant.analysis.guard.paths import is_test_file
from sequant.analysis.proof import (
    MEANINGS,
    Proof,
    Strength,
    identity,
    missing_names,
    read_claims,
    split_selector,
)
from sequant.engine.checks.runner import CheckRunner
from sequant.engine.config import Config
from sequant.engine.proof.named_test import NamedTest, Outcome, TestRun, lay_over
from sequant.engine.worktree.base_copy import BaseCopy
from sequant.engine.worktree.setup import WorktreeSetup
from sequant.engine.worktree.workspace import Workspace, WorktreeState
from sequant.git.blobs import read_blobs
from sequant.model.events import Result
from sequant.stacks import rust_tests
from sequant.stacks.languages import language_of
from sequant.stacks.runners import PLACEHOLDER
from sequant.store.entries import ProofTrial
from sequant.util.beneath import write_beneath
from sequant.util.errors import SequantError
from sequant.util.masking import mask
from sequant.util.names import digest

Finding = tuple[Strength, str]

_IN_SOURCE: Finding = ("none", "passes, but sits in a changed source file, so the base cannot run it alone")
_NOT_RUN: Finding = (
    "none",
    "was not run: proof is off for it, since no runner of single tests was detected. To turn it on, set "
    f'run.proof to the command that runs one test, such as ["my-runner", "{PLACEHOLDER}"]',
)
_ON_BASE: dict[Outcome, Finding] = {
    "failed": ("proven", MEANINGS["proven"]),
    "unloadable": ("new", MEANINGS["new"]),
    "passed": ("holds", MEANINGS["holds"]),
    "skipped": ("none", "passes, but is skipped on the base"),
    "nothing": ("none", "passes, but did not run on the base"),
    "timeout": ("none", "passes, but timed out on the base"),
    "no runner": ("none", "passes, but the test runner cannot start on the base"),
}


@dataclass(frozen=True)
class Prover:
    config: Config
    runner: CheckRunner
    base_copy: BaseCopy

    async def prove(self, workspace: Workspace, state: WorktreeState) -> list[Proof]:
        """A result holds for its tree; one that may be the machine's fault, only for this attempt."""
        proofs, ledger, claims = [], workspace.ledger, await self._claims(workspace, state["head"])
        trials: dict[tuple[str, ...], ProofTrial] = {}
        for criterion, selector in claims.items():
            same = identity(selector)
            if same not in trials:
                names = [name for name in claims if identity(claims[name]) == same]
                trials[same] = await self._trial(workspace, state, selector, names)
            trial = trials[same]
            proofs.append(Proof(criterion=criterion, test=selector, result=trial.result, why=trial.why))
        ledger.proofs(state["tree"]).set(proofs)
        return proofs

    async def _trial(
        self, workspace: Workspace, state: WorktreeState, selector: str, criteria: list[str]
    ) -> ProofTrial:
        ledger = workspace.ledger
        saved = ledger.proof_trial(workspace.branch.base_commit, state["tree"], self.config.suite, selector)
        trial = saved.get()
        if not trial or (trial.result in ("failing", "none") and trial.attempt != ledger.attempt):
            result, why = await self._try(workspace, state, selector)
            trial = ProofTrial(result, mask(why), ledger.attempt)
            saved.set(trial)
            first_line = why.partition("\n")[0]
            workspace.log.emit(
                Result(f"{', '.join(criteria)}: {selector} {first_line}", ok=result != "failing")
            )
            await ledger.save()
        return trial

    async def _try(self, workspace: Workspace, state: WorktreeState, selector: str) -> Finding:
        test = NamedTest.find(selector, workspace.path, self.config.toolchain.runners)
        if test.fault:
            return "failing", test.fault
        return await _Trial(self, workspace, state, test).run() if test.runner else _NOT_RUN

    async def _claims(self, workspace: Workspace, head: str) -> dict[str, str]:
        """Tests are named in an agent's answer or in commit messages, and the answer counts for more."""
        if self.config.toolchain.is_proof_off:
            return {}
        ledger = workspace.ledger
        names, claims = [criterion["id"] for criterion in ledger.criteria], ledger.claims(workspace.name)
        if any(name not in claims for name in names):
            messages = (commit.message for commit in reversed(await workspace.own_commits(head)))
            claims = read_claims("\n".join(messages), names) | claims
        return {name: claims[name] for name in names if claims.get(name)}


class _Trial:
    """One named test, run wherever it must be for its result to mean something."""

    def __init__(self, prover: Prover, workspace: Workspace, state: WorktreeState, test: NamedTest) -> None:
        self._checks, self._base_copy = prover.runner, prover.base_copy
        self._workspace, self._state, self._test = workspace, state, test

    async def run(self) -> Finding:
        async with (
            self._workspace.setup.services_running(),
            self._workspace.reading("A test", keeps_ignored=True),
        ):
            on_head = await self._run_in(self._workspace.setup, "head")
        if on_head.outcome == "no runner":
            return "none", on_head.in_words
        if on_head.outcome != "passed":
            return "failing", f"{on_head.in_words}\n{on_head.output}"
        try:
            return await self._without_the_change()
        except SequantError as error:
            if error.code not in ("setup_failed", "service_failed"):
                raise
            return "none", "passes, but set-up or a service failed in the copy of the base"

    async def _without_the_change(self) -> Finding:
        files, (path, name) = self._state["files"], split_selector(self._test.selector)
        tests = [file for file in files if is_test_file(file)]
        sources = [file for file in files if not is_test_file(file)]
        if not sources:
            return _ON_BASE["passed"]
        in_rust = await self._is_in_rust_source(sources, path, name)
        is_mixed = path in sources and not in_rust
        if is_mixed and await self._workspace.repository.file_at(self._workspace.branch.base_commit, path):
            return _IN_SOURCE
        if in_rust:
            # Cargo builds these too, and one that needs new code would keep the test from running.
            tests = [file for file in tests if not rust_tests.is_target(file)]
        async with self._base_with([*tests, path] if is_mixed else tests) as copy:
            if in_rust or (path.endswith(".rs") and "src" in path.split("/")):
                await self._lay_rust_tests(copy, sources, name)
            run = await self._run_in(copy, "base")
        on_base = run.outcome
        if on_base == "failed" and await self._adds_any(missing_names(run.output), sources):
            on_base = "unloadable"
        if on_base == "passed" and is_mixed:
            return _IN_SOURCE
        if on_base == "nothing" and in_rust:
            on_base = "unloadable"  # Its module is new.
        if on_base in ("failed", "unloadable"):
            # The copy may lack a build, or the test may be flaky or look at where it runs. So the failure
            # counts only if the change, and nothing else, cures it.
            async with self._base_with(files, set_up=True) as copy:
                if (await self._run_in(copy, "control")).outcome != "passed":
                    return "none", "passes here but not in a fresh copy, so failing on the base shows nothing"
        return _ON_BASE[on_base]

    async def _adds_any(self, names: set[str], sources: list[str]) -> bool:
        """A name that the base's source has already is undefined through a bug, which the test then shows."""

        async def words_at(commit: str) -> set[str]:
            texts = await read_blobs(self._workspace.repository, [f"{commit}:{it}" for it in sources])
            return {word for text in texts for word in re.findall(r"\w+", text)}

        new = names and names - await words_at(self._workspace.branch.base_commit)
        return bool(new and new & await words_at(self._state["head"]))

    async def _is_in_rust_source(self, sources: list[str], path: str, name: str) -> bool:
        if is_test_file(path) or (language_of(path) or "Rust") != "Rust":
            return False
        files = [file for file in sources if file.endswith(".rs")]
        texts = await read_blobs(self._workspace.repository, [f"{self._state['head']}:{it}" for it in files])
        return any(rust_tests.defines(text, name) for text in texts)

    async def _lay_rust_tests(self, copy: WorktreeSetup, sources: list[str], name: str) -> None:
        """A new file is laid whole. It stays out of the build unless test code declares it."""
        files, commits = (
            [it for it in sources if it.endswith(".rs")],
            (self._workspace.branch.base_commit, self._state["head"]),
        )
        names = [f"{commit}:{file}" for file in files for commit in commits]
        texts = iter(await read_blobs(self._workspace.repository, names))
        for file, base, head in ((file, next(texts), next(texts)) for file in files):
            if base or (head and not rust_tests.is_target(file)):
                text = rust_tests.with_tests_of(head, base, name) if base else head
                write_beneath(copy.path, file, text.encode())

    @contextlib.asynccontextmanager
    async def _base_with(self, files: list[str], *, set_up: bool = False) -> AsyncIterator[WorktreeSetup]:
        async with self._base_copy.at(self._workspace.branch.base_commit) as copy:
            await lay_over(copy.git, self._state["head"], files)
            if set_up and copy.needs_setup:
                await copy.set_up()
            async with copy.services_running():
                yield copy

    async def _run_in(self, worktree: WorktreeSetup, side: str) -> TestRun:
        name = f"proof-{self._state['head'][:8]}-{digest(self._test.selector)[:6]}-{side}.log"
        return await self._test.run(self._checks, worktree, self._workspace.log.folder / name)
