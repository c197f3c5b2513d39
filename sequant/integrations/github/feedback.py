"""What has been said against an open pull request: failed CI checks, and trusted people's open comments."""

import asyncio
from typing import Any

from sequant.analysis.visible import visible
from sequant.integrations import feedback
from sequant.integrations.feedback import Repeats, Said
from sequant.integrations.forge import Feedback, Note
from sequant.integrations.github.checks import if_allowed, log_of, read_checks
from sequant.integrations.github.client import GitHub
from sequant.integrations.github.people import author_of, is_bot, with_rest_login
from sequant.integrations.github.pulls import may_speak_for_us
from sequant.integrations.github.voices import Voices
from sequant.integrations.markers import key_in
from sequant.model.pull_request import Ci

_THREAD = """
isResolved path line originalLine
comments(last: 100) { nodes {
  body isMinimized author_association: authorAssociation user: author { login __typename }
} }"""


async def read_feedback(github: GitHub, number: int, commit: str, note: Note) -> tuple[Ci, list[Feedback]]:
    reader = _Reader(github, "pullRequest", number, note)
    (ci, failures), threads, reviews, (comments, answered) = await asyncio.gather(
        reader.failed_checks(commit), reader.open_threads(), reader.reviews(), reader.conversation()
    )
    return ci, feedback.as_feedback((*failures, *threads, *reviews, *comments), commit, answered)


class _Reader(Voices):
    async def failed_checks(self, commit: str) -> tuple[Ci, list[Said]]:
        ci, checks = await read_checks(self.github, commit, self.note)
        return ci, [
            feedback.failure(it, commit, await log_of(self.github, it, self.note))
            for it in checks
            if it.result == "failed"
        ]

    async def open_threads(self) -> list[Said]:
        """Only GraphQL says whether a thread is resolved."""
        threads = await if_allowed(self.note, "the review threads", self.nodes("reviewThreads", _THREAD))
        found, seen = [], Repeats()
        for thread in threads or []:
            path, line = thread["path"], thread["line"] or thread["originalLine"]
            comments = list(map(with_rest_login, thread["comments"]["nodes"]))
            repeats = seen.before(path, comments[0]["body"] if comments else None)
            if thread["isResolved"]:
                continue
            if bodies := [it["body"] for it in await self.heard(comments, f"in a review thread on {path}")]:
                found.append(feedback.thread(path, line, bodies, repeats))
        return found

    async def reviews(self) -> list[Said]:
        """An approval or a dismissal withdraws what that reviewer has said before it."""
        standing: dict[str | None, list[Any]] = {}
        seen, repeats = Repeats(), {}
        for review in await self.github.api.get_all(f"{self.github.route}/pulls/{self.number}/reviews"):
            author, repeats[review["id"]] = author_of(review), seen.before(review["body"])
            if review["state"] in ("CHANGES_REQUESTED", "COMMENTED"):
                standing.setdefault(author, []).append(review)
            elif review["state"] != "PENDING":
                standing.pop(author, None)
            if review["state"] == "APPROVED" and visible(review["body"] or "").strip():
                message = f"Left out the text of {author}'s approval, since an approval asks for no change."
                self.note("feedback_left_out", message)
        reviews = await self.marked("reviews", [review for own in standing.values() for review in own])
        return [
            feedback.review(review["body"], repeats[review["id"]], by_bot=is_bot(review))
            for review in await self.heard(reviews, "in a review")
        ]

    async def conversation(self) -> tuple[list[Said], set[str]]:
        """The plain comments, and the ids that our replies among them have answered."""
        theirs, answered = [], set[str]()
        for comment in await self.github.api.get_all(f"{self.github.route}/issues/{self.number}/comments"):
            if (key := key_in(comment["body"])) is None:
                theirs.append(comment)
            elif await may_speak_for_us(self.github, comment):
                answered.update(key.split())
        heard = await self.heard(await self.marked("comments", theirs), "in a comment")
        return [feedback.comment(it["id"], it["body"], by_bot=is_bot(it)) for it in heard], answered
