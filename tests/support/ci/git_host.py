"""Stands in for GitHub's and GitLab's REST APIs, on loopback: the routes that the job uses, for one pull request."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "token-of-the-git-host"
HEAD = "a" * 40


class GitHost:
    def __init__(self, kind):
        self.kind, self.author, self.head = kind, "Ann", HEAD
        self.bot = "github-actions[bot]" if kind == "github" else "project_1_bot"
        self.comments, self.files, self.later_files, self.groups = [], [], [], {}
        self.failures = {}
        """The status for the requests that match a pattern such as `POST .*/notes`."""
        self._reviews, self._pushes, self._ticks = [], [], count(1)
        self.push(HEAD)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"host": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def comment(self):
        """The text of the job's only comment."""
        [body] = self.own_comments
        return body

    @property
    def own_comments(self):
        return [comment["body"] for comment in self.comments if comment["by"] == self.bot]

    def say(self, user, body):
        self.comments.append({"id": next(self._ticks), "by": user, "body": body, "at": self._now()})
        return self.comments[-1]

    def review(self, user, state="APPROVED"):
        self._reviews.append({"by": user, "state": state, "commit": self.head, "at": self._now()})

    def push(self, head, *, force=False):
        self.head = head
        self._pushes.append({"head": head, "force": force, "at": self._now()})
        for review in self._reviews if force else ():
            review["commit"] = head  # As GitHub has been seen to do.

    def _now(self):
        return "2030-01-01T00:{:02}:{:02}Z".format(*divmod(next(self._ticks), 60))

    def answer(self, method, path, query, body):
        for pattern, status in self.failures.items():
            if re.fullmatch(pattern, f"{method} {path}"):
                return status, {"message": "No"}
        if method in ("PATCH", "PUT"):
            route = {
                "github": "PATCH /repos/acme/shop/issues/comments",
                "gitlab": "PUT /projects/1/merge_requests/7/notes",
            }
            for comment in self.comments:
                if f"{method} {path}" == f"{route[self.kind]}/{comment['id']}":
                    comment["body"] = body["body"]
                    return 200, {}
        if method == "POST" and path in ("/repos/acme/shop/issues/7/comments", "/projects/1/merge_requests/7/notes"):
            return 201, self.say(self.bot, body["body"])
        routes = self._github() if self.kind == "github" else self._gitlab(query)
        route = unquote(path) if method == "GET" else f"{method} {path}"
        return (200, routes[route]) if route in routes else (404, {"message": "Not Found"})

    def _github(self):
        repository = "/repos/acme/shop"
        teams = {"/orgs/{}/teams/{}/members".format(*name.split("/")): users for name, users in self.groups.items()}
        return {route: [{"login": user} for user in users] for route, users in teams.items()} | {
            "POST /graphql": {"data": {"viewer": {"login": self.bot}}},
            f"{repository}/pulls/7": {"user": {"login": self.author}, "head": {"sha": self.head}},
            f"{repository}/pulls/7/files": [{"filename": name} for name in self.files],
            f"{repository}/pulls/7/reviews": [
                {
                    "user": {"login": one["by"]},
                    "state": one["state"],
                    "commit_id": one["commit"],
                    "submitted_at": one["at"],
                }
                for one in self._reviews
            ],
            f"{repository}/issues/7/events": [
                {"event": "head_ref_force_pushed", "created_at": push["at"]} for push in self._pushes if push["force"]
            ],
            f"{repository}/issues/7/comments": [
                {"id": one["id"], "user": one["by"] and {"login": one["by"]}, "body": one["body"]}
                for one in self.comments
            ],
            f"{repository}/compare/{HEAD}...main": {"files": [{"filename": name} for name in self.later_files]},
        }

    def _gitlab(self, query):
        request, name = "/projects/1/merge_requests/7", query.get("username", "")
        last = {one["by"]: one["state"] for one in self._reviews if one["state"] != "COMMENTED"}
        approvals = [
            {"id": 0, "by": one["by"], "body": "approved this merge request", "at": one["at"], "system": True}
            for one in self._reviews
            if one["state"] == "APPROVED"
        ]
        groups = {f"/groups/{name}/members": users for name, users in self.groups.items()}
        return {route: [{"username": one, "state": "active"} for one in users] for route, users in groups.items()} | {
            "/user": {"username": self.bot},
            "/users": [] if name in self.groups else [{"username": name}],
            request: {"author": {"username": self.author}, "sha": self.head},
            f"{request}/diffs": [{"new_path": name} for name in self.files],
            f"{request}/versions": [
                {"id": number, "head_commit_sha": push["head"], "created_at": push["at"]}
                for number, push in reversed(list(enumerate(self._pushes)))
            ],
            f"{request}/approvals": {
                "approved_by": [{"user": {"username": user}} for user, state in last.items() if state == "APPROVED"]
            },
            f"{request}/notes": [
                {"author": {"username": one["by"] or "ghost"}, "created_at": one["at"], "system": False} | one
                for one in [*self.comments, *approvals]
            ],
            "/projects/1/repository/compare": {"diffs": [{"new_path": name} for name in self.later_files]},
        }


class _Handler(BaseHTTPRequestHandler):
    host: GitHost

    def _handle(self):
        url = urlsplit(self.path)
        query = {name: value for name, [value] in parse_qs(url.query).items()}
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        is_known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        status, answer = self.host.answer(self.command, url.path, query, body) if is_known else (401, {})
        self.send_response(status)
        if isinstance(answer, list):
            page, size = int(query.get("page", 1)), min(int(query.get("per_page", 20)), 100)
            if len(answer) > page * size:
                self.send_header("Link", f'<{self.host.url}{url.path}?page={page + 1}>; rel="next"')
            answer = answer[(page - 1) * size : page * size]
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = do_PATCH = _handle

    def log_message(self, *_):
        pass
