"""One job: on the default branch it registers, and anywhere else it checks and reports."""

import contextlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from headwater import api, ingest
from headwater.cli.ci.annotations import Annotator, error_annotation
from headwater.cli.ci.approvals import Approvals, mentions
from headwater.cli.ci.github import GitHub
from headwater.cli.ci.gitlab import GitLab
from headwater.cli.ci.host import Annotation, Host, HostError
from headwater.cli.ci.inputs import JobInputs
from headwater.cli.ci.subjects import ExtractorSubject, ProxySubject, Subject
from headwater.cli.errors import report_error
from headwater.cli.options import ExitCode
from headwater.cli.output.changes import finish_with_report
from headwater.cli.output.check import check_lines
from headwater.cli.output.comment import as_comment, code, failure_comment
from headwater.cli.output.terminal import print_lines
from headwater.client import ApiClient
from headwater.config import CATALOG_VARIABLE, TOKEN_VARIABLE
from headwater.model.base import digest
from headwater.model.errors import ForbiddenError, HeadwaterError, UnauthenticatedError, UnavailableError, UsageError
from headwater.model.responses.check import NO_BASELINE

_TOKEN_VARIABLES = (TOKEN_VARIABLE, "HEADWATER_REGISTER_TOKEN", "HEADWATER_HOST_TOKEN")
_NO_SECRETS = "A fork's pull request gets no secrets; to check it, push its commits to a branch of this repository."


def run() -> int:
    """Returns the exit code."""
    # Taken out, so that no process that the job starts inherits one, whatever `pass-env` says.
    token, register_token, host_token = (os.environ.pop(name, "").strip() for name in _TOKEN_VARIABLES)
    with contextlib.closing(_find_host(host_token)) as host:
        is_merged = bool(host.event.default_branch)
        job = _Job(host, JobInputs.read(), (register_token or token) if is_merged else token)
        with host.plain_log():
            exit_code = job.run()
        host.publish(job.summary, job.annotations)
    return exit_code


def _find_host(token: str) -> Host:
    if os.environ.get("GITHUB_ACTIONS"):
        return GitHub(token)
    if os.environ.get("GITLAB_CI"):
        return GitLab(token)
    raise UsageError("This is no job of GitHub Actions or GitLab CI; use `headwater check` and `headwater register`.")


@dataclass
class _Job:
    host: Host
    inputs: JobInputs
    token: str = field(repr=False)
    summary: str = ""
    """As Markdown."""
    annotations: list[Annotation] = field(default_factory=list)
    is_news: bool = True
    """Whether the summary is worth a new comment."""

    def run(self) -> int:
        event = self.host.event
        try:
            exit_code = self._check_or_register()
        except HeadwaterError as error:
            exit_code = self._fail(error)
            self.summary = "" if event.default_branch else failure_comment(error)
        if event.number and self.inputs.comment and not event.is_queued:
            try:
                self._comment()
            except HostError as error:
                advice = f"{self.host.comment_advice}. To do without a comment, set the input comment to false."
                failed = self._fail(HostError(f"The comment was not written: {error}. {advice}"))
                exit_code = exit_code or failed
        return exit_code

    def _fail(self, error: HeadwaterError) -> int:
        self.annotations.append(error_annotation(error, self.host.event.root))
        return report_error(error)

    def _check_or_register(self) -> int:
        is_merged = bool(self.host.event.default_branch)
        if is_merged and not self.inputs.registers:
            return _skip("the input register is false")
        if not (catalog := os.environ.pop(CATALOG_VARIABLE, "").strip()):
            raise UnavailableError(f"The input catalog is empty. {_NO_SECRETS}")
        try:
            with ApiClient(catalog, self.token) as client:
                client.registration_workspaces("postgres")  # Tries the address and the token before anything starts.
                inputs = self.inputs
                subject = ProxySubject(inputs, self.host.event, client) if inputs.manifest else ExtractorSubject(inputs)
                return self._register(client, subject) if is_merged else self._check(client, subject)
        except UnauthenticatedError:
            if self.token:
                raise
            raise UnauthenticatedError(f"The job has no token for the catalog. {_NO_SECRETS}") from None
        except ForbiddenError as error:
            advice = "Give a register-token (HEADWATER_REGISTER_TOKEN) that may, or set the input register to false."
            raise ForbiddenError(f"{error} {advice}") from None

    def _check(self, client: ApiClient, subject: Subject) -> int:
        inputs = self.inputs
        fail_on, allow = subject.check.fail_on, set(subject.check.allow)
        if inputs.require_approval:  # The pull request can edit its manifest.
            fail_on, allow = "consumed" if fail_on == "never" else fail_on, allow - {NO_BASELINE}
        operated = subject.operated_as()
        with subject.prepared() as (extractor, target):
            report = ingest.check(
                client,
                extractor,
                operated or target,
                fail_on=inputs.fail_on or fail_on,
                allow=[*allow, *inputs.allow],
                manifests=subject.manifests,
            )

        closing: list[str] = []
        if inputs.require_approval:
            report = report.model_copy(update={"changes": [*subject.deselected(), *report.changes]})
            report, closing = Approvals(self.host, inputs.accounts).judge(report)
        print_lines([*check_lines(report), *closing])
        failing = [change for change in report.changes if change.fails(report.fail_on)]
        if allowable := [change for change in failing if not (inputs.require_approval and change.consumed)]:
            places = "the input `allow`" + (" or the manifest's `spec.check.allow`" if inputs.manifest else "")
            closing += ["", f"To accept a change, list its id, such as {code(allowable[0].id)}, in {places}."]
        closing += mentions(report, inputs.accounts) if inputs.mention_owners else []
        self.summary = as_comment(report, closing)

        changed = [file for file in self._changed_files or () if not subject.source or subject.is_made_from(file)]
        fallback = next(filter(Path.is_file, map(Path, inputs.manifest)), None)
        steps = subject.steps() if changed and report.changes else []
        self.annotations += Annotator(self.host.event.root, changed, steps, fallback).of_report(report)
        is_touched = self._changed_files is None or bool(subject.source and changed)
        self.is_news = bool(report.changes) or not report.passed or is_touched
        return 0 if report.passed else ExitCode.FINDING

    def _register(self, client: ApiClient, subject: Subject) -> int:
        if isinstance(subject, ProxySubject):
            if subject.spec.mode == "Check":
                return _skip("the DatabaseProxy has the mode Check")
            if operated := subject.operated_as():
                earlier = subject.target.registration.declarer.key
                if client.stored_declaration(earlier).assets:  # It would keep tables that the migrations drop later.
                    client.retract(api.Retraction(declarer=earlier))
                return _skip(f"an operator registers {operated}")
        with subject.prepared() as (extractor, target):
            if self._is_superseded(subject):
                return _skip("the branch has changed these files again, and that commit's job registers them")
            report = ingest.register(client, extractor, target, dry_run=False, on_notes=print_lines)
        finish_with_report(report, "text")
        return 0

    def _is_superseded(self, subject: Subject) -> bool:
        """An old job that is run again must not set the catalog back."""
        if not subject.source:
            return False
        try:
            later = [self.host.event.root / name for name in self.host.changed_since()]
        except HostError as error:
            print_lines([f"Cannot tell whether this is the branch's newest commit: {error}."])
            return False
        return any(map(subject.is_made_from, later))

    @cached_property
    def _changed_files(self) -> list[Path] | None:
        """None where they are not known."""
        with contextlib.suppress(HostError):
            if self.host.event.number:
                return [self.host.event.root / name for name in self.host.changed_files()]
        return None

    def _comment(self) -> None:
        host, inputs = self.host, self.inputs
        if host.pull_request().head != host.event.commit:
            print("The pull request has a newer commit, whose job writes the comment.")
            return
        subject = [*inputs.manifest[:1], *inputs.extractor.split(), inputs.name or "", inputs.workspace or ""]
        marker = f"<!-- headwater {digest(subject)[:16]} -->"
        author = host.own_name()
        ours = next((one for one in host.comments() if one.author == author and one.body.startswith(marker)), None)
        checked = code(" ".join(filter(None, [*inputs.manifest[:1], *inputs.extractor.split()[:3], inputs.name]))[:80])
        body = f"{marker}\n{self.summary}\n<sub>{checked} at {host.event.commit}</sub>"
        if ours.body != body if ours else self.is_news:
            host.write_comment(body, ours)


def _skip(reason: str) -> int:
    print_lines([f"Nothing was registered, since {reason}."])
    return 0
