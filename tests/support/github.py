"""A stand-in for GitHub's API on a Unix socket, for the real `gh`, over a real bare repository."""

import itertools
import json
import re
import socketserver
import subprocess
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

LONGEST_BODY = 65_536
ADD_COMMENT = "/graphql/addComment"
"""The path by which hooks and `requests` tell that mutation from a query."""


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class GitHub:
    """Holds the repository `slug`. Bare repositories lie under `remotes` as `<owner>/<name>.git`."""

    def __init__(self, socket_path, remotes, slug="acme/calc", host="github.com"):
        self.slug, self.host, self.remotes = slug, host, remotes
        self.issues, self.pulls, self.comments = {}, {}, []
        self.checks, self.statuses, self.threads, self.reviews = [], [], [], []
        self.workflow_runs, self.rules = [], []
        self.events, self.edits = [], []
        self.files, self.downloads = {}, []
        """What is at each address outside the API, or its `Refusal`; and each request's address and token."""
        self._updated = {}
        self._now = 1_767_225_600
        self.requests, self.writers = [], {"maintainer", "runner"}
        self.login, self.has_drafts, self.shows_rollups = "runner", True, True
        self.before = self.after = lambda method, path: None
        """Hooks around each request, which may raise `Refusal`. One raised by `after` loses the reply."""
        self._ids = itertools.count(1000)
        self._lock = threading.RLock()
        self._server = _Server(str(socket_path), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add_issue(self, number, title, body, *, labels=(), state="open", author="reporter"):
        self.issues[number] = {
            "number": number,
            "node_id": f"I_{number}",
            "title": title,
            "body": body,
            "state": state,
            "labels": [{"name": label} for label in labels],
            "user": {"login": author},
            "html_url": f"https://{self.host}/{self.slug}/issues/{number}",
        }

    def add_comment(self, number, body, *, author="maintainer", association="COLLABORATOR"):
        comment = {"id": next(self._ids), "issue": number, "body": body, "user": {"login": author}}
        now = self.tick(number)
        self.comments.append(
            comment | {"author_association": association, "created_at": now, "updated_at": now}
        )
        return self.comments[-1]

    def tick(self, updates=None):
        """Each thing happens in a second of its own, and `updates` an issue or a pull request."""
        self._now += 1
        self._updated[updates] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._now))
        return self._updated[updates]

    def label(self, number, name, *, by="maintainer"):
        """Returns the payload of the event that this starts a workflow with."""
        issue, label, actor, now = self.issues[number], {"name": name}, {"login": by}, self.tick(number)
        issue["labels"] = [*issue["labels"], label]
        self.events.append(
            {"on": number, "event": "labeled", "label": label, "actor": actor, "created_at": now}
        )
        return {"action": "labeled", "issue": issue | {"updated_at": now}, "label": label, "sender": actor}

    def unlabel(self, number, name):
        self.issues[number]["labels"] = [it for it in self.issues[number]["labels"] if it["name"] != name]
        self.tick(number)

    def edit_issue(self, number, *, by, **text):
        self.tick(number)
        self.issues[number].update(text)
        if "body" in text:
            self.edits.append({"on": number, "editor": {"login": by}, "editedAt": self.tick()})
        if "title" in text:
            event = {"on": number, "event": "renamed", "actor": {"login": by}, "created_at": self.tick()}
            self.events.append(event)

    def block(self, number, *, by):
        self.issues[number] |= {"blockers": by, "issue_dependencies_summary": {"blocked_by": len(by)}}

    def add_pull(self, head, base, *, title="A change", body="", draft=False):
        owner, _, branch = head.rpartition(":")
        owner = owner or self.slug.partition("/")[0]
        if any(
            p["head"]["label"] == f"{owner}:{branch}" and p["state"] == "open" for p in self.pulls.values()
        ):
            raise Refusal(422, f"A pull request already exists for {owner}:{branch}.")
        number = max([100, *self.issues, *self.pulls]) + 1
        self.pulls[number] = {
            "number": number,
            "node_id": f"PR_{number}",
            "title": title,
            "body": body,
            "draft": draft,
            "state": "open",
            "merged_at": None,
            "user": {"login": self.login},
            "head": {"label": f"{owner}:{branch}", "ref": branch},
            "base": {"ref": base},
            "html_url": f"https://{self.host}/{self.slug}/pull/{number}",
        }
        return self.pulls[number]

    def add_check(self, pull, name, conclusion, log="", suite=None):
        run = {
            "check_suite": {"id": suite or next(self._ids)},
            "id": next(self._ids),
            "name": name,
            "conclusion": conclusion,
            "app": {"slug": "github-actions"},
        }
        output = dict.fromkeys(("title", "summary", "text"))
        self.checks.append(run | {"output": output, "head_sha": self.head_of(pull), "log": log})

    def add_workflow_run(self, pull, name, conclusion):
        """Returns the id of its check suite."""
        run = {"id": next(self._ids), "name": name, "workflow_id": name, "event": "pull_request"}
        suite = next(self._ids)
        self.workflow_runs.append(
            run | {"check_suite_id": suite, "conclusion": conclusion, "head_sha": self.head_of(pull)}
        )
        return suite

    def add_status(self, pull, context, state, description):
        status = {"context": context, "state": state, "description": description}
        self.statuses.append(status | {"head_sha": self.head_of(pull)})

    def add_thread(self, pull, body, *, resolved=False, author="maintainer", association="MEMBER"):
        thread = {
            "pull": pull["number"],
            "isResolved": resolved,
            "path": "calc.sh",
            "line": 1,
            "originalLine": 1,
        }
        comment = {"body": body, "author_association": association, "user": {"login": author}}
        if author.endswith("[bot]"):
            comment["user"] = {"login": author.removesuffix("[bot]"), "__typename": "Bot"}
        self.tick(pull["number"])
        self.threads.append(thread | {"comments": {"nodes": [comment]}})
        return comment

    def add_review(self, pull, state, body, author="maintainer"):
        review = {"pull": pull["number"], "state": state, "body": body, "user": {"login": author}}
        self.tick(pull["number"])
        self.reviews.append(review | {"id": next(self._ids), "author_association": "MEMBER"})
        return self.reviews[-1]

    def merge(self, pull):
        """Fast-forward the base, as the merge button would, and close the issue that it fixes."""
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", self.head_of(pull))
        pull.update(state="closed", merged_at="2026-01-01T00:00:00Z")
        for number in re.findall(r"Fixes #(\d+)", pull["body"]):
            self.issues[int(number)]["state"] = "closed"

    @property
    def pull(self):
        (only,) = self.pulls.values()
        return only

    def pull_for(self, issue):
        (only,) = (pull for pull in self.pulls.values() if f"Fixes #{issue} " in pull["body"])
        return only

    def head_of(self, pull):
        owner = pull["head"]["label"].partition(":")[0]
        return self.git("rev-parse", "--verify", "-q", f"refs/heads/{pull['head']['ref']}", owner=owner)

    def git(self, *args, owner=None, slug=None):
        own, name = (slug or self.slug).split("/")
        bare = self.remotes / (owner or own) / f"{name}.git"
        return subprocess.run(["git", "-C", bare, *args], capture_output=True, text=True).stdout.strip()

    def answer(self, method, target, body):
        url = urlsplit(target)
        path = url.path.removeprefix("/api/v3").removeprefix("/api")
        path = ADD_COMMENT if "addComment(" in body.get("query", "") else path
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        self.requests.append((method, path))
        self.before(method, path)
        if len(body.get("variables", body).get("body", "")) > LONGEST_BODY:
            raise Refusal(422, f"Body is too long (maximum is {LONGEST_BODY} characters)")
        route = f"{method} {path.removeprefix(f'/repos/{self.slug}')}".strip()
        for pattern, handler in self.routes().items():
            if match := re.fullmatch(pattern, route):
                with self._lock:
                    reply = handler(*map(_argument, match.groups()), **query | body)
                self.after(method, path)
                return _page(reply, query) if isinstance(reply, list) else reply
        raise Refusal(404, "Not Found")

    def routes(self):
        return {
            "GET": lambda: {"full_name": self.slug},
            "GET /user": lambda: {"login": self.login},
            "GET /rate_limit": lambda: {"rate": {"remaining": 5000}},
            r"GET /collaborators/([\w-]+)/permission": lambda login: {
                "permission": "write" if login in self.writers else "read"
            },
            "GET /issues": self._list_issues,
            r"GET /issues/(\d+)": self._issue,
            r"GET /issues/(\d+)/comments": lambda n, **_: [c for c in self.comments if c["issue"] == n],
            r"POST /issues/(\d+)/comments": self._post_comment,
            r"GET /issues/(\d+)/events": lambda n, **_: [it for it in self.events if it["on"] == n],
            r"GET /issues/(\d+)/dependencies/blocked_by": lambda n, **_: [
                self._issue(blocker) for blocker in self.issues[n]["blockers"]
            ],
            r"PATCH /issues/comments/(\d+)": self._edit_comment,
            "GET /pulls": self._list_pulls,
            "POST /pulls": self._open_pull,
            r"GET /pulls/(\d+)": lambda n: self._with_sha(self.pulls[n]),
            r"PATCH /pulls/(\d+)": self._edit_pull,
            r"POST /issues/(\d+)/labels": lambda n, labels: self._add_to(n, "label_names", labels),
            r"POST /issues/(\d+)/assignees": self._assign,
            r"POST /pulls/(\d+)/requested_reviewers": self._request_reviewers,
            "GET /rules/branches/.+": lambda **_: self.rules,
            r"GET /pulls/(\d+)/reviews": lambda n, **_: [r for r in self.reviews if r["pull"] == n],
            r"GET /commits/(\w{40})/check-runs": lambda sha, **q: {
                "check_runs": _page(_at(sha, self.checks), q)
            },
            r"GET /commits/(\w{40})/status": lambda sha, **q: {"statuses": _page(_at(sha, self.statuses), q)},
            "GET /actions/runs": lambda head_sha, **q: {
                "workflow_runs": _page(_at(head_sha, self.workflow_runs), q)
            },
            r"GET /actions/jobs/(\d+)/logs": lambda n: next(c["log"] for c in self.checks if c["id"] == n),
            "POST /graphql": self._graphql,
            f"POST {ADD_COMMENT}": self.add_comment_by_graphql,
        }

    def _issue(self, number):
        comments = sum(comment["issue"] == number for comment in self.comments)
        if number in self.pulls:
            return self.pulls[number] | {"pull_request": {}, "labels": [], "comments": comments}
        if number not in self.issues:
            raise Refusal(404, "Not Found")
        return {"updated_at": self._updated.get(number)} | self.issues[number] | {"comments": comments}

    def _list_issues(self, labels="", direction="desc", **_):
        items = [self._issue(n) for n in sorted([*self.issues, *self.pulls], reverse=direction == "desc")]
        wanted = set(filter(None, labels.split(",")))
        return [
            i for i in items if i["state"] == "open" and wanted <= {label["name"] for label in i["labels"]}
        ]

    def _post_comment(self, number, body):
        if self._issue(number).get("locked"):
            raise Refusal(403, "Unable to create comment because issue is locked.")
        return self.add_comment(number, body, author=self.login)

    def add_comment_by_graphql(self, query, variables):
        number = int(variables["id"].removeprefix("I_"))
        try:
            comment = self._post_comment(number, variables["body"])
        except Refusal as refusal:
            return {"data": {"addComment": None}, "errors": [{"message": refusal.message}]}
        issue, login = self._issue(number), self.login.removesuffix("[bot]")
        user = {"login": login, "__typename": "User" if login == self.login else "Bot"}
        node = {"id": comment["id"], "body": comment["body"], "user": user}
        subject = {field: issue[field] for field in ("title", "body", "html_url")} | {
            "closed": issue["state"] == "closed",
            "labels": {"nodes": issue["labels"]},
            "comments": {"totalCount": issue["comments"]},
        }
        return {"data": {"addComment": {"commentEdge": {"node": node}, "subject": subject}}}

    def _edit_comment(self, comment_id, body):
        (comment,) = (comment for comment in self.comments if comment["id"] == comment_id)
        comment["body"] = body
        return comment

    def _list_pulls(self, state="open", head=None, **_):
        pulls = (pull for pull in self.pulls.values() if state in ("all", pull["state"]))
        return [self._with_sha(pull) for pull in pulls if head in (None, pull["head"]["label"])]

    def _open_pull(self, head, base, head_repo=None, **fields):
        owner, _, branch = head.rpartition(":")
        tip = self.git("rev-parse", "--verify", "-q", f"refs/heads/{branch}", owner=owner, slug=head_repo)
        start = self.git("rev-parse", "--verify", "-q", f"refs/heads/{base}")
        if not (tip and start):
            raise Refusal(422, "Validation Failed")
        if self.git("rev-list", "--count", f"{start}..{tip}") == "0":
            raise Refusal(422, f"No commits between {base} and {branch}")
        if fields.get("draft") and not self.has_drafts:
            raise Refusal(422, "Draft pull requests are not supported in this repository.")
        return self.add_pull(head, base, **fields)

    def _edit_pull(self, number, base=None, **fields):
        self.pulls[number].update(fields, **({"base": {"ref": base}} if base else {}))
        return self.pulls[number]

    def _add_to(self, number, field, items):
        known = self.pulls[number].setdefault(field, [])
        known += [item for item in items if item not in known]
        return self.pulls[number]

    def _assign(self, number, assignees):
        return self._add_to(number, "assignees", [{"login": it} for it in assignees if it in self.writers])

    def _request_reviewers(self, number, reviewers=(), team_reviewers=()):
        if not self.writers.issuperset(reviewers):
            raise Refusal(422, "Reviews may only be requested from collaborators.")
        self._add_to(number, "requested_teams", [{"slug": slug} for slug in team_reviewers])
        return self._add_to(number, "requested_reviewers", [{"login": login} for login in reviewers])

    def _with_sha(self, pull):
        head = pull["head"] | {"sha": self.head_of(pull)}
        return pull | {"head": head, "updated_at": self._updated.get(pull["number"])}

    def _activity(self, pull):
        def by_state(items, field):
            """Most pull requests have no check, and the head is dear to ask for."""
            states = Counter(str(it[field]).upper() for it in items and _at(self.head_of(pull), items))
            return [{"state": state, "count": count} for state, count in states.items()]

        number = pull["number"]
        contexts = {
            "checkRunCountsByState": by_state(self.checks, "conclusion"),
            "statusContextCountsByState": by_state(self.statuses, "state"),
        }
        rollup = {"contexts": contexts} if any(contexts.values()) else None
        return {
            "number": number,
            "mergeable": pull.get("mergeable", "MERGEABLE"),
            "comments": {"totalCount": sum(it["issue"] == number for it in self.comments)},
            "reviews": {"totalCount": sum(it["pull"] == number for it in self.reviews)},
            "commits": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]},
        }

    def _graphql(self, query, variables):
        if "reviewThreads(first: 100" in query:
            threads = [thread for thread in self.threads if thread["pull"] == variables["number"]]
            end = int(variables["after"] or 0) + 100
            info = {"hasNextPage": end < len(threads), "endCursor": str(end)}
            page = {"nodes": threads[end - 100 : end], "pageInfo": info}
            return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}
        if "pullRequests(states: OPEN" in query and self.shows_rollups:
            nodes = [self._activity(pull) for pull in self.pulls.values() if pull["state"] == "open"]
            page = {"nodes": nodes, "pageInfo": {"hasNextPage": False, "endCursor": None}}
            return {"data": {"repository": {"pullRequests": page}}}
        if "isInMergeQueue" in query:
            is_queued = self.pulls[variables["number"]].get("isInMergeQueue", False)
            return {"data": {"repository": {"pullRequest": {"isInMergeQueue": is_queued}}}}
        if "userContentEdits" in query:
            nodes = [edit for edit in reversed(self.edits) if edit["on"] == variables["number"]]
            page = {"nodes": nodes, "pageInfo": {"hasNextPage": False, "endCursor": None}}
            return {"data": {"repository": {"issue": {"userContentEdits": page}}}}
        if asked := re.search(r"(\w+)\(number: \$number\) {\s+(comments|reviews)\(first: 100", query):
            said = getattr(self, asked[2])
            nodes = [{"databaseId": it["id"], "isMinimized": it.get("isMinimized", False)} for it in said]
            page = {"nodes": nodes, "pageInfo": {"hasNextPage": False, "endCursor": None}}
            return {"data": {"repository": {asked[1]: {asked[2]: page}}}}
        for mutation, draft in {
            "convertPullRequestToDraft": True,
            "markPullRequestReadyForReview": False,
        }.items():
            if mutation in query and self.has_drafts:
                self.pulls[int(variables["id"].removeprefix("PR_"))]["draft"] = draft
                return {"data": {mutation: {"clientMutationId": None}}}
        return {"errors": [{"message": "The stand-in does not know this query."}]}


def _argument(text):
    return int(text) if text.isdecimal() and len(text) < 40 else text


def _at(sha, items):
    return [item for item in items if item["head_sha"] == sha]


def _page(items, query):
    size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
    return items[(page - 1) * size : page * size]


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Tests kill `gh` in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, status, headers = self.server.github, 200, {}
        body = json.loads(self._body() or "{}")
        try:
            if self.headers["Host"] == f"api.{github.host}" or self.path.startswith("/api/"):
                reply = self._from_api(github, body)
            else:
                address = f"https://{self.headers['Host']}{self.path}"
                github.downloads.append((address, self.headers["Authorization"]))
                if isinstance(reply := github.files.get(address, Refusal(404, "Not Found")), Refusal):
                    raise reply
        except Refusal as refusal:
            status, headers, reply = refusal.status, refusal.headers, {"message": refusal.message}
        if isinstance(reply, bytes):
            kind, data = "image/png", reply
        elif isinstance(reply, str):
            kind, data = "text/plain", reply.encode()
        else:
            kind, data = "application/json", json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def _from_api(self, github, body):
        if self.headers["Host"].removeprefix("api.") != github.host:
            raise Refusal(404, "Not Found")
        return github.answer(self.command, self.path, body)

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass
