#!/bin/sh
# The baseline: only what one issue cannot do without. Usage: bare.sh AGENT CHECK ISSUE
set -e
agent=$1 check=$2 issue=$3
api=repos/acme/calc branch=feature/$issue-bare worktree=../worktrees/$issue
look() { gh api "$api/issues/$issue"; }
phase() { echo "Phase: $1" | SEQUANT_PHASE=$1 SEQUANT_ISSUE=$issue "$agent"; git status --porcelain; }

look
# The rules on branch names are read once for all issues.
[ "$issue" != 1 ] || gh api "$api/rules/branches/$branch"
# git itself fails now and then when two worktrees are added at once.
until git worktree add --quiet -B "$branch" "$worktree" main; do :; done
cd "$worktree"
phase spec
gh api "$api/issues/$issue/comments" -f body=Plan
look
phase exec
sh -c "$check"
git diff main HEAD
look
phase qa
gh api "$api/issues/$issue/comments" -f body=Review
look
# A push must not bring back commits that have been taken off the base. A fetch too fails beside a new worktree.
until git fetch --quiet --no-tags --no-auto-gc origin main; do :; done
git push --quiet origin HEAD
gh api "$api/pulls?state=open&head=acme:$branch"
gh api "$api/pulls" -f head="$branch" -f base=main -f title=Title -f body=Body
