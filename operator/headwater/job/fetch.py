"""The step `fetch` copies files from a Git repository into the pod, and `poll` only asks for the commit.

No other step sees the repository's Secret. Both tell the operator the commit, in their termination message.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import quote, urlsplit

from headwater.extractors.databases.migrations.folder import NEARBY_PATTERNS, find_project, read_project
from headwater.extractors.databases.migrations.outcome import Outcome
from headwater.extractors.sdk.user_code import name_for_this_user
from headwater.job import contract
from headwater.job.contract import GitTask, JobTask
from headwater.job.steps import hand_over
from headwater.model.errors import InvalidInputError, UnavailableError

_SUBMODULE_MODE = "160000"
_NO_SUCH_REF = re.compile("couldn't find remote ref|not our ref|invalid refspec")
_UNREACHABLE = re.compile("timed out|Failed to connect|Couldn't connect", re.IGNORECASE)
_UNAUTHORIZED = re.compile("could not read Username|Authentication failed|Permission denied")


def run(task: JobTask) -> None:
    source = task.git
    assert source
    with tempfile.TemporaryDirectory() as scratch:
        environment = git_environment(source.url, _read_secret(source), Path(scratch))
        commit, found = check_out(source, Path(scratch, "repository"), environment)
        notes = submodule_notes(source, Path(scratch, "repository"), environment)
        if source.with_project:
            for name, content in project_files(source, Path(scratch, "repository"), found, environment).items():
                Path(contract.MIGRATIONS_FOLDER, name).parent.mkdir(parents=True, exist_ok=True)
                Path(contract.MIGRATIONS_FOLDER, name).write_bytes(content)
        else:
            _place(found, is_whole=source.whole)
    if source.whole:
        Path(contract.REPOSITORY_FOLDER, ".git").mkdir()  # It marks the root, to which paths are relative.
    print(f"Fetched {commit}")
    hand_over(commit=commit, notes=notes, outcome=Outcome(gaps=notes))
    Path(contract.TERMINATION_LOG).write_text(commit, encoding="utf-8")


def poll(task: JobTask) -> None:
    source = task.git
    assert source
    with tempfile.TemporaryDirectory() as scratch:
        commit = remote_commit(source, Path(scratch), git_environment(source.url, _read_secret(source), Path(scratch)))
    print(f"{source.ref} is at {commit}")
    Path(contract.TERMINATION_LOG).write_text(commit, encoding="utf-8")


def _place(found: Path, *, is_whole: bool) -> None:
    for entry in found.iterdir() if found.is_dir() else [found]:
        if entry.name == ".git":
            continue
        if is_whole:
            shutil.move(entry, contract.REPOSITORY_FOLDER)
        else:
            copy = shutil.copytree if entry.is_dir() else shutil.copy
            copy(entry, Path(contract.MIGRATIONS_FOLDER, entry.name))


def _read_secret(source: GitTask) -> dict[str, bytes]:
    secret = {file.name: file.read_bytes() for file in Path(contract.GIT_SECRET_FOLDER).glob("[!.]*")}
    if source.secret and not secret:
        raise UnavailableError(f"the Secret {source.secret} is missing or empty")
    return secret


def remote_commit(source: GitTask, folder: Path, environment: Mapping[str, str]) -> str:
    """The commit that `check_out` would get. As for git, a tag wins over a branch, and ^{} is what a tag points at."""
    listed = _git(source, folder, environment, "ls-remote", source.url, source.ref, f"{source.ref}^{{}}")
    commits = {name: commit for commit, name in (line.split("\t") for line in listed.splitlines())}
    for prefix in ("", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"):
        if commit := commits.get(f"{prefix}{source.ref}^{{}}") or commits.get(prefix + source.ref):
            return commit
    raise _git_error(source, f"couldn't find remote ref {source.ref}")


def check_out(source: GitTask, folder: Path, environment: Mapping[str, str]) -> tuple[str, Path]:
    """Check out one path of one commit, and download no more than that.

    Return the commit, and the path on disk. With `source.whole`, that is the repository's root.
    """
    git = partial(_git, source, folder, environment)
    path = PurePosixPath(source.path.strip("/"))
    folder.mkdir()
    git("init", "--quiet")
    git("remote", "add", "origin", source.url)
    git("fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "origin", source.ref)
    commit = git("rev-parse", "FETCH_HEAD^{commit}")
    if path.parts and not source.whole:
        git("sparse-checkout", "set", "--no-cone", _pattern(path))
    git("checkout", "--quiet", commit)

    found = folder / path
    if not found.exists() or _symlinks_in(found):
        git("sparse-checkout", "disable")  # A link may lead anywhere in the repository.
    if not found.exists():
        raise InvalidInputError(f"the commit {commit} of {source.url} has no {path}")
    if found.is_dir() and not any(found.iterdir()):
        raise InvalidInputError(f"{path} is a submodule, which is not fetched; name its own repository")
    if source.whole:
        _remove_escaping_symlinks(folder)
        return commit, folder
    _check_symlinks(found, folder)
    return commit, found


def project_files(source: GitTask, folder: Path, found: Path, environment: Mapping[str, str]) -> dict[str, bytes]:
    """After `check_out`, the files that the command would read in a whole checkout."""
    git = partial(_git, source, folder, environment)

    def add(patterns: list[str]) -> None:
        if git("config", "--default=false", "core.sparseCheckout") == "true":
            git("sparse-checkout", "add", *patterns)

    above = (_pattern(parent).removesuffix("/\\.") for parent in found.relative_to(folder).parents)
    add([f"{parent}/{name}" for parent in above for name in NEARBY_PATTERNS])
    project = find_project(found, folder)
    add([_pattern(part.relative_to(folder)) for part in project.parts])
    if any(_symlinks_in(part) for part in project.parts):
        git("sparse-checkout", "disable")
    return read_project(project, within=folder)[1]


def _pattern(path: PurePath) -> str:
    return "/" + re.sub(r"[^\w/]", r"\\\g<0>", str(path))


def submodule_notes(source: GitTask, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """In a checkout, a submodule is an empty folder, and nothing else would say that files are missing."""
    path = str(PurePosixPath(source.path.strip("/")))
    entries = _git(source, folder, environment, "--literal-pathspecs", "ls-tree", "-rz", "HEAD", "--", path).split("\0")
    names = (entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE))
    return [f"{name} is a submodule, which is not fetched, so what its files define is missing" for name in names]


def _git(source: GitTask, folder: Path, environment: Mapping[str, str], *arguments: str) -> str:
    process = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, capture_output=True, encoding="utf-8", errors="replace"
    )
    if process.returncode != 0:
        raise _git_error(source, " ".join(process.stderr.split()))
    return process.stdout.strip()


def _git_error(source: GitTask, stderr: str) -> Exception:
    if _NO_SUCH_REF.search(stderr):
        # It may be pushed in a moment, as the branch of a preview environment is.
        hint = f"there is no branch, tag or whole commit id {source.ref}"
    elif _UNAUTHORIZED.search(stderr):
        hint = "the server wants other credentials; check secretRef"
    elif _UNREACHABLE.search(stderr):
        hint = "no connection; where NetworkPolicies are enforced, the chart's gitCidrs must cover the server"
    else:
        hint = "git failed"
    return UnavailableError(f"cannot fetch {source.url}: {hint} ({stderr[-400:]})")


def _symlinks_in(path: Path) -> list[Path]:
    return [entry for entry in (path, *path.rglob("*")) if entry.is_symlink()]


def _remove_escaping_symlinks(repository: Path) -> None:
    """Secrets and the Job's token lie outside. An absolute link could reach them too, once the files are moved."""
    root = repository.resolve()
    for link in _symlinks_in(root):
        if link.readlink().is_absolute() or not Path(os.path.realpath(link)).is_relative_to(root):
            link.unlink()


def _check_symlinks(found: Path, repository: Path) -> None:
    """The Secret lies outside the repository. A link to a folder is followed only where it is the path itself."""
    for link in (found, *_symlinks_in(found)):
        is_usable = link.is_file() or link == found
        if is_usable and link.resolve().is_relative_to(repository.resolve()):
            continue
        if not any(part.startswith(".") for part in link.relative_to(found).parts):
            name = link.relative_to(repository)
            raise InvalidInputError(f"{name} is a link, and does not lead to a file in the repository")
        link.unlink()  # A hidden file is no migration.


def git_environment(url: str, secret: Mapping[str, bytes], scratch: Path) -> dict[str, str]:
    """The environment in which git authenticates with the keys of a Secret. None of them goes on a command line."""

    def as_file(key: str) -> str:
        """ssh refuses a key that others can read, or that lacks its last line break."""
        file = scratch / key
        file.touch(0o600)
        file.write_bytes(secret[key].replace(b"\r\n", b"\n").strip() + b"\n")
        return str(file)

    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "GIT_ALLOW_PROTOCOL": "http:https:ssh",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "60",
    }
    if url.startswith(("http://", "https://")):
        ca_file = {"GIT_SSL_CAINFO": as_file("ca.crt")} if "ca.crt" in secret else {}
        return environment | ca_file | _http_credentials(url, secret, scratch)

    if missing := [key for key in ("identity", "known_hosts") if key not in secret]:
        raise UnavailableError(f"Git over SSH needs a secretRef whose Secret has {' and '.join(missing)}")
    options = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=20", "StrictHostKeyChecking=yes"]
    options += [f"IdentityFile={as_file('identity')}", f"UserKnownHostsFile={as_file('known_hosts')}"]
    ssh = ["ssh", *(f"-o{option}" for option in options)]
    return environment | name_for_this_user(scratch) | {"GIT_SSH_COMMAND": shlex.join(ssh)}


def _http_credentials(url: str, secret: Mapping[str, bytes], scratch: Path) -> dict[str, str]:
    if not secret.keys() & {"bearerToken", "password"}:
        return {}
    if url.startswith("http://"):
        raise UnavailableError("the Secret's password would travel unencrypted; use an https:// URL")
    if "bearerToken" in secret:
        # git would send this header to wherever it is redirected.
        header = f"Authorization: Bearer {secret['bearerToken'].decode(errors='replace').strip()}"
        settings = {"http.extraHeader": header, "http.followRedirects": "false"}
    else:
        user, password = (quote(secret.get(key, b"git").strip(), safe="") for key in ("username", "password"))
        (scratch / "credentials").write_text(f"https://{user}:{password}@{urlsplit(url).netloc}\n")
        settings = {"credential.helper": f"store --file={scratch / 'credentials'}"}
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables
