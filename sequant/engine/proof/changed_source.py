"""The source that a change adds or alters, and how it fares against a record of the lines that ran."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sequant.analysis.guard.paths import is_test_file
from sequant.analysis.untested import Hits, Measurement, changed_lines, untested_places
from sequant.engine.worktree.workspace import Workspace, WorktreeState
from sequant.git.blobs import read_blobs
from sequant.git.worktree import PLAIN_DIFF
from sequant.stacks.folder import is_aside
from sequant.stacks.languages import language_of

_MOST_PLACES = 500
_PROSE = re.compile(r"\.(?:md|markdown|mdx|rst|txt|adoc)$", re.IGNORECASE)
_TOOLING = re.compile(r"(?:^|/)(?:\.[^/]*|setup\.py|noxfile\.py|[^/]*\.(?:config|conf|d)\.[cm]?[jt]s)$")


@dataclass(frozen=True)
class ChangedSource:
    workspace: Workspace
    state: WorktreeState
    _read: dict[str, str] = field(default_factory=dict)

    async def texts(self, also: Sequence[str] = ()) -> dict[str, str]:
        """By path, the files that tests are meant to run. One that is deleted or empty is left out."""
        paths = [path for path in self.state["files"] if _is_source(path) or path in also]
        unread = [path for path in paths if path not in self._read]
        texts = await read_blobs(self.workspace.repository, [f"{self.state['head']}:{it}" for it in unread])
        self._read.update(zip(unread, texts, strict=True))
        return {path: self._read[path] for path in paths if self._read[path].strip()}

    async def tracked(self) -> frozenset[str]:
        listed = ("ls-tree", "-r", "--name-only", "-z", self.state["head"])
        return frozenset(await self.workspace.repository.paths(*listed))

    async def held_against(
        self, hits: Mapping[str, Hits], why_not: str, *, is_whole: bool = True
    ) -> Measurement:
        """`why_not` is for the files that `hits` leave out.

        In a run that was not whole, a line that ran has run, but one that did not may lie past the failure.
        """
        files, found = self.state["files"], Measurement()
        texts = await self.texts(also=[path for path in files if path in hits and not is_test_file(path)])
        old_names = await self._old_names() if hits else {}
        for path, text in texts.items():
            places = None
            if path in hits:
                places = untested_places(path, text, await self._lines(path, old_names.get(path)), hits[path])
            if places is None or (places and not is_whole):
                found.unmeasured.append(path)
            else:
                found.measured.append(path)
                found.places.extend(places)
        # The change may be all in a language that has no name here.
        is_unknown = not texts and not all(
            is_test_file(it) or _PROSE.search(it) or language_of(it) for it in files
        )
        return replace(
            found,
            places=found.places[:_MOST_PLACES],
            left_out=len(found.places[_MOST_PLACES:]),
            why_not=why_not if found.unmeasured or is_unknown else "",
        )

    async def _old_names(self) -> dict[str, str]:
        """Of the files that have been moved."""
        options = ("--name-status", "--find-renames", "--diff-filter=R", "-z")
        commits = (self.workspace.branch.base_commit, self.state["head"])
        listed = await self.workspace.repository.paths("diff", *options, *commits)
        return dict(zip(listed[2::3], listed[1::3], strict=True))

    async def _lines(self, path: str, old_name: str | None) -> list[int]:
        options = (*PLAIN_DIFF, "--text", "--unified=0", "--inter-hunk-context=0")
        base, head = self.workspace.branch.base_commit, self.state["head"]
        compared = (f"{base}:{old_name}", f"{head}:{path}") if old_name else (base, head, "--", path)
        return changed_lines(
            await self.workspace.repository.run("--literal-pathspecs", "diff", *options, *compared)
        )


def _is_source(path: str) -> bool:
    """Only at the top is a folder such as `docs` or `examples` sure to be no package."""
    top, _, rest = path.partition("/")
    return bool(language_of(path)) and not (
        is_test_file(path) or _TOOLING.search(path) or (rest and is_aside(top))
    )
