"""GitHub Actions, on github.com or GitHub Enterprise Server."""

import contextlib
import json
import os
import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headwater.cli.ci.host import Annotation, Comment, Event, Host, HostError, PullRequest, variable
from headwater.model.errors import UsageError
from headwater.model.responses.text import escape_controls

_BRANCH_EVENTS = ("push", "workflow_dispatch", "schedule")
# After the first, GitHub may report an earlier review as one of the new commit. The second changes what is merged.
_ENDS_APPROVALS = ("head_ref_force_pushed", "base_ref_changed")
_IN_A_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_A_PROPERTY = _IN_A_MESSAGE | {":": "%3A", ",": "%2C"}


def _read_event() -> Event:
    name, ref = variable("GITHUB_EVENT_NAME"), os.environ.get("GITHUB_REF", "")
    payload = json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes())
    event = Event(variable("GITHUB_REPOSITORY"), Path(variable("GITHUB_WORKSPACE")), variable("GITHUB_SHA"))
    if name in ("pull_request", "pull_request_review"):
        return replace(event, number=payload["pull_request"]["number"], commit=payload["pull_request"]["head"]["sha"])
    if name == "merge_group":
        queued = re.search(r"/pr-(\d+)-\w+$", ref)
        return replace(event, number=int(queued[1]) if queued else None, is_queued=True)
    if name not in _BRANCH_EVENTS:
        # Such as pull_request_target. Its checkout is the base, which always passes, or a stranger's code with secrets.
        events = ", ".join(["pull_request", "pull_request_review", "merge_group", *_BRANCH_EVENTS])
        raise UsageError(f"The action does not run on {name}; use one of {events}.")
    branch = ref.removeprefix("refs/heads/")
    is_default = name == "schedule" or ref == f"refs/heads/{payload['repository']['default_branch']}"
    return replace(event, default_branch=branch if is_default else None)


class GitHub(Host):
    name = "GitHub"
    comment_advice = "The job needs the permission `pull-requests: write`, which a fork's pull request never gets"
    group_advice = "Only a `github-token` that may read the organization's members can see a team"

    def __init__(self, token: str) -> None:
        super().__init__(_read_event(), variable("GITHUB_API_URL"), token)
        self._repository = f"/repos/{self.event.repository}"
        self._pull = f"{self._repository}/pulls/{self.event.number}"
        self._issue = f"{self._repository}/issues/{self.event.number}"

    def pull_request(self) -> PullRequest:
        pull = self._get(self._pull)
        return PullRequest(_login(pull["user"]), pull["head"]["sha"])

    def changed_files(self) -> list[str]:
        return [file["filename"] for file in self._list(f"{self._pull}/files")]

    def changed_since(self) -> list[str]:
        comparison = self._get(f"{self._repository}/compare/{self.event.commit}...{self.event.default_branch}")
        return [file["filename"] for file in comparison.get("files", [])]

    def approvers(self, head: str) -> set[str]:
        events = self._list(f"{self._issue}/events")
        since = max((event["created_at"] for event in events if event["event"] in _ENDS_APPROVALS), default="")
        # The oldest come first. A review that only comments leaves the one before it standing.
        reviews = self._list(f"{self._pull}/reviews")
        last = {_login(review["user"]): review for review in reviews if review["state"] not in ("COMMENTED", "PENDING")}
        return {
            user
            for user, review in last.items()
            if user and review["state"] == "APPROVED" and review["commit_id"] == head and review["submitted_at"] > since
        }

    def members(self, account: str) -> set[str]:
        organization, _, team = account.partition("/")
        return set(map(_login, self._list(f"/orgs/{organization}/teams/{team}/members"))) if team else {account}

    def own_name(self) -> str:
        """Unlike GET /user, this also answers a workflow's or an app's token."""
        answer = self._send("POST", variable("GITHUB_GRAPHQL_URL"), json={"query": "{viewer {login}}"}).json()
        if not (name := _login((answer.get("data") or {}).get("viewer"))):
            raise HostError("GitHub did not say whose token this is")
        return name

    def comments(self) -> list[Comment]:
        return [Comment(one["id"], _login(one["user"]), one["body"]) for one in self._list(f"{self._issue}/comments")]

    def write_comment(self, body: str, replaced: Comment | None) -> None:
        if replaced:
            self._send("PATCH", f"{self._repository}/issues/comments/{replaced.id}", json={"body": body})
        else:
            self._send("POST", f"{self._issue}/comments", json={"body": body})

    def publish(self, summary: str, annotations: Sequence[Annotation]) -> None:
        for path, line, fails, title, message in annotations:
            properties = {"file": path, "line": str(line), "title": title} if path else {"title": title}
            listed = ",".join(f"{name}={_escape(value, _IN_A_PROPERTY)}" for name, value in properties.items())
            print(f"::{'error' if fails else 'warning'} {listed}::{_escape(message, _IN_A_MESSAGE)}")
        if file := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(file).open("a", encoding="utf-8") as stream:
                stream.write(summary)

    @contextlib.contextmanager
    def plain_log(self) -> Iterator[None]:
        """The runner reads the two streams in no fixed order, so all goes to one."""
        end = secrets.token_hex()
        print(f"::stop-commands::{end}", flush=True)
        try:
            with contextlib.redirect_stderr(sys.stdout):
                yield
        finally:
            print(f"\n::{end}::", flush=True)


def _login(user: dict[str, str] | None) -> str:
    """A deleted account has none."""
    return user["login"].lower() if user else ""


def _escape(text: str, escapes: dict[str, str]) -> str:
    return escape_controls(text.translate(str.maketrans(escapes)))
