"""Container images for the local cluster, built with no registry. Each function returns an archive."""

import hashlib
import os
import resource
import shutil
import ssl
from collections.abc import Callable
from pathlib import Path

from dev import CACHE, ROOT, java, tools
from dev.shell import run

HEADWATER = "localhost/headwater:dev"
TYPESCRIPT = "localhost/headwater-typescript:dev"
PYSPARK = "localhost/headwater-pyspark:dev"
PLUGIN = "localhost/headwater-plugin:dev"
POSTGRES = "localhost/postgres:dev"
MYSQL = "localhost/mysql:dev"
MARIADB = "localhost/mariadb:dev"
FLYWAY = "localhost/flyway:dev"
GIT_SERVER = "localhost/git-server:dev"
PAUSE = "localhost/pause:dev"
_BASE = "localhost/base:dev"

_FOLDER = CACHE / "images"
_BASE_PACKAGES = "python3,python3-venv,ca-certificates"


def headwater() -> Path:
    return _from_project_dockerfile(HEADWATER)


def typescript() -> Path:
    return _from_project_dockerfile(TYPESCRIPT, "--target=typescript")


def pyspark() -> Path:
    return _from_project_dockerfile(PYSPARK, "--target=pyspark", "--build-arg=EXTRAS=pyspark")


def plugin(package: Path) -> Path:
    """An extractor's package with its own Dockerfile, on top of Headwater's image."""
    recipe = _fingerprint(package, headwater().with_name(".recipe"))
    return _archive(PLUGIN, recipe, lambda: _build(PLUGIN, package, f"--build-arg=HEADWATER={HEADWATER}"))


def postgres() -> Path:
    """Debian's PostgreSQL behind the official image's documented interface."""
    return _from_dockerfile(POSTGRES)


def mysql() -> Path:
    return _from_dockerfile(MYSQL, files=tools.mysql().parent)


def mariadb() -> Path:
    return _from_dockerfile(MARIADB)


def flyway() -> Path:
    return _from_dockerfile(FLYWAY, files=java.flyway())


def git_server() -> Path:
    return _from_dockerfile(GIT_SERVER)


def pause() -> Path:
    def build() -> None:
        busybox = next(tools.debian_root().glob("**/bin/busybox"))
        _from_files(PAUSE, busybox, "/busybox", '--entrypoint=["/busybox", "sleep", "inf"]')

    return _archive(PAUSE, "busybox", build)


def _from_project_dockerfile(image: str, *options: str) -> Path:
    """The project's Dockerfile, on a Debian base in place of the official Python image."""
    sources = [ROOT / name for name in ("Dockerfile", "pyproject.toml", "constraints.txt", "operator")]
    return _archive(image, _fingerprint(*sources), lambda: _build(image, ROOT, *options))


def _from_dockerfile(image: str, files: Path | None = None) -> Path:
    """`files` is a folder of tools, which the Dockerfile knows by that name."""
    context = ROOT / "dev/containers" / _name(image)
    recipe = _fingerprint(context, *([files / ".recipe"] if files else []))
    return _archive(
        image, recipe, lambda: _build(image, context, *([f"--build-context=files={files}"] if files else []))
    )


def _name(image: str) -> str:
    return image.removeprefix("localhost/").partition(":")[0]


def _archive(image: str, recipe: str, build: Callable[[], None]) -> Path:
    def make(folder: Path) -> None:
        build()
        _buildah("push", image, f"docker-archive:{folder}/image.tar:{image}")

    return tools.cached(_FOLDER / _name(image), f"the {_name(image)} image", recipe, make) / "image.tar"


def _build(image: str, context: Path, *more: str) -> None:
    tools.cached(_FOLDER / "base", "a Debian base image", _BASE_PACKAGES, _bootstrap)
    # Storing each step makes the next build quick and this one slow, and in CI there is no next one.
    layers = "--layers=false" if os.environ.get("CI") else "--layers"
    options = [layers, "--isolation=chroot", "--pull-never", f"--build-arg=BASE={_BASE}", *more]
    # Left to itself, buildah raises these limits, which needs a capability that root may lack.
    for name, which in {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}.items():
        options.append("--ulimit={}={}:{}".format(name, *resource.getrlimit(which)))
    # Installs inside the build go to the same index, with the same trust, as those on this machine.
    if authorities := ssl.get_default_verify_paths().cafile:
        options.append(f"--volume={Path(authorities).resolve()}:/etc/ssl/certs/ca-certificates.crt:ro")
    options += (f"--build-arg={name}" for name in ("PIP_INDEX_URL", "NPM_CONFIG_REGISTRY") if name in os.environ)
    _buildah("build", *options, f"--tag={image}", context)


def _bootstrap(folder: Path) -> None:
    unpacked = tools.mmdebstrap()
    run(
        *("unshare", "--mount"),  # What it mounts inside the new root ends with it.
        *(unpacked / "usr/bin/mmdebstrap", "--mode=root", "--variant=minbase", f"--include={_BASE_PACKAGES}"),
        f"--keyring={unpacked}/usr/share/keyrings/debian-archive-keyring.gpg",
        *("--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Languages "none"', "bookworm", folder / "root"),
    )
    for unread in ("doc", "locale"):  # As in Debian's own slim images.
        shutil.rmtree(folder / "root/usr/share" / unread)
    _from_files(_BASE, folder / "root", "/", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
    shutil.rmtree(folder / "root")


def _from_files(image: str, source: Path, target: str, setting: str) -> None:
    container = _buildah("from", "scratch").strip()
    _buildah("copy", container, source, target)
    _buildah("config", setting, container)
    _buildah("commit", "--rm", container, image)


def _write_settings(folder: Path) -> None:
    (folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    (folder / "containers.conf").write_text(f"""
        engine.helper_binaries_dir = ["{tools.debian_root()}/usr/lib/podman"]
        network.network_config_dir = "/var/lib/networks"
    """)


def _buildah(command: str, *arguments: str | Path) -> str:
    folder = tools.cached(_FOLDER / "settings", "buildah's settings", str(tools.debian_root()), _write_settings)
    policy, settings = folder / "policy.json", folder / "containers.conf"
    checks = [f"--signature-policy={policy}"] if command in ("from", "build", "commit", "push") else []
    storage = (f"--root={_FOLDER}/storage", f"--runroot={_FOLDER}/run", "--storage-driver=overlay")
    # Its mounts, and the files that it keeps under /var/lib, end with the command.
    private = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /var/lib && exec "$@"', "sh")
    environment = tools.node_environment() | {"CONTAINERS_CONF": str(settings), "TMPDIR": str(_FOLDER)}
    return run(*private, "buildah", *storage, command, *checks, *arguments, env=environment)


def _fingerprint(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted([path, *path.rglob("*")]):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()
