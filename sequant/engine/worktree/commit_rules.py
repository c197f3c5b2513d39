"""Holds a branch's commits to the repository's hooks, whoever made them."""

from sequant.engine.worktree.workspace import Workspace
from sequant.git.committing import REFUSED
from sequant.git.hooks import run_hook
from sequant.util.beneath import write_beneath
from sequant.util.text import one_line

_MOST_NAMED = 5


async def broken_rules(workspace: Workspace, head: str) -> list[str]:
    """A sentence for each commit that a hook refused, or would have if it had been asked."""
    hook, file = workspace.repository.hook("commit-msg", workspace.path), workspace.git.git_dir / "TRIED_MSG"
    broken = []
    for commit in await workspace.own_commits(head):
        refused = f'A git hook refuses the commit {commit.id[:12]} ("{one_line(commit.subject, 80)}")'
        if said := commit.message.partition(f"\n{REFUSED}")[2].partition("\n")[0]:
            broken.append(f"{refused}: {said} (amend it, and delete its line '{REFUSED.strip()}').")
        elif hook and len(commit.parents) == 1:
            write_beneath(file.parent, file.name, f"{commit.message}\n".encode())
            if words := await run_hook(workspace.git, hook, str(file)):
                broken.append(f"{refused}: {words}")
        if len(broken) == _MOST_NAMED:
            break
    return broken


async def fold_resolution(workspace: Workspace) -> None:
    """Hooks rightly refuse a merge with conflict markers, so it is made again once they are resolved."""
    branch, repository = workspace.branch, workspace.repository
    unpushed = ("--first-parent", "HEAD", "--not", branch.base_commit, *filter(None, [branch.pushed]))
    merge = await workspace.git.run("rev-list", "-1", "--merges", f"--grep=^{REFUSED}", *unpushed)
    if merge and not await repository.commits_by_people(branch.name, [merge]):
        async with workspace.writing():
            await workspace.checkpoint()
            await workspace.committer.fold_into(merge, f"Merge {branch.base}")
