"""GitLab CI, on gitlab.com or a server of one's own."""

import json
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from headwater.cli.ci.host import Annotation, Comment, Event, Host, PullRequest, variable
from headwater.model.base import digest

_REPORT = "headwater-code-quality.json"
_APPROVED = "approved this merge request"


def _read_event() -> Event:
    number, branch = os.environ.get("CI_MERGE_REQUEST_IID"), os.environ.get("CI_COMMIT_BRANCH")
    return Event(
        repository=os.environ.get("CI_MERGE_REQUEST_PROJECT_PATH") or variable("CI_PROJECT_PATH"),
        root=Path(variable("CI_PROJECT_DIR")),
        # The first is set only where the pipeline runs on the result of a merge.
        commit=os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or variable("CI_COMMIT_SHA"),
        number=int(number) if number else None,
        is_queued=os.environ.get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train",
        default_branch=branch if not number and branch == variable("CI_DEFAULT_BRANCH") else None,
    )


class GitLab(Host):
    name = "GitLab"
    comment_advice = (
        "Put an access token with the scope `api` into HEADWATER_HOST_TOKEN. "
        "A fork's pipeline gets no variables, and a merge request's gets no protected ones"
    )
    group_advice = "HEADWATER_HOST_TOKEN must be able to see the group"

    def __init__(self, token: str) -> None:
        super().__init__(_read_event(), variable("CI_API_V4_URL"), token)
        self._project = f"/projects/{os.environ.get('CI_MERGE_REQUEST_PROJECT_ID') or variable('CI_PROJECT_ID')}"
        self._request = f"{self._project}/merge_requests/{self.event.number}"

    def pull_request(self) -> PullRequest:
        request = self._get(self._request)
        return PullRequest(_username(request["author"]), request["sha"])

    def changed_files(self) -> list[str]:
        return [diff["new_path"] for diff in self._list(f"{self._request}/diffs")]

    def changed_since(self) -> list[str]:
        ends = {"from": self.event.commit, "to": str(self.event.default_branch)}
        return [diff["new_path"] for diff in self._get(f"{self._project}/repository/compare", **ends)["diffs"]]

    def approvers(self, head: str) -> set[str]:
        """An approval names no commit, and may outlive a push. So it must be later than the push of this one."""
        newest = max(self._list(f"{self._request}/versions"), key=lambda version: version["id"], default=None)
        if not newest or newest["head_commit_sha"] != head:
            return set()
        pushed = datetime.fromisoformat(newest["created_at"])
        since = {
            _username(note["author"])
            for note in self._list(f"{self._request}/notes")
            if note["system"] and note["body"] == _APPROVED and datetime.fromisoformat(note["created_at"]) > pushed
        }
        return since & {_username(one["user"]) for one in self._get(f"{self._request}/approvals")["approved_by"]}

    def members(self, account: str) -> set[str]:
        """Only a group's direct members, as in CODEOWNERS. Everybody in the company may be an inherited one."""
        if "/" not in account and self._get("/users", username=account):
            return {account}
        members = self._list(f"/groups/{quote(account, safe='')}/members")
        return {_username(member) for member in members if member["state"] == "active"}

    def own_name(self) -> str:
        return _username(self._get("/user"))

    def comments(self) -> list[Comment]:
        notes = self._list(f"{self._request}/notes")
        return [Comment(note["id"], _username(note["author"]), note["body"]) for note in notes]

    def write_comment(self, body: str, replaced: Comment | None) -> None:
        if replaced:
            self._send("PUT", f"{self._request}/notes/{replaced.id}", json={"body": body})
        else:
            self._send("POST", f"{self._request}/notes", json={"body": body})

    def publish(self, summary: str, annotations: Sequence[Annotation]) -> None:
        """GitLab has no page for a summary. It shows a merge request what the default branch's report lacks."""
        findings = [
            {
                "description": message,
                "check_name": title,
                "fingerprint": digest([path, title, message]),
                "severity": "blocker" if fails else "minor",
                "location": {"path": path, "lines": {"begin": line}},
            }
            for path, line, fails, title, message in annotations
            if path
        ]
        (self.event.root / _REPORT).write_text(json.dumps(findings))


def _username(user: dict[str, str]) -> str:
    return user["username"].lower()
