"""The package works when it is installed away from the checkout."""

import os
import shutil
import sys

import pytest

from dev import ROOT
from dev.shell import run

pytestmark = pytest.mark.slow


def wheel(scratch):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, ROOT)
    return next(scratch.glob("*.whl"))


def git_url(scratch):
    """A repository of what would be committed now."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, scratch / name)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--message=Snapshot"]):
        run("git", *identity, *command, cwd=scratch)
    return f"git+file://{scratch}"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    pinned = ("--constraint", ROOT / "constraints.txt", "--requirement", ROOT / "pyproject.toml")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", folder / "bin/python", *pinned)
    return folder


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_applies_manifests_and_shows_lineage(package, venv, tmp_path, tmp_path_factory):
    run(venv / "bin/pip", "uninstall", "--yes", "headwater")
    made = package(tmp_path_factory.mktemp("package"))
    run(venv / "bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", made)
    shutil.copytree(ROOT / "manifests", tmp_path / "manifests")

    environment = {"PATH": os.defpath, "HOME": str(tmp_path)}  # So the catalog is the default one, in here.
    headwater = venv / "bin/headwater"
    run(headwater, "apply", "-f", "manifests", cwd=tmp_path, env=environment)
    tree = run(headwater, "lineage", "metabase://bi.acme.io/revenue", cwd=tmp_path, env=environment)
    assert "postgres://db.acme.io:5432/shop.public.orders" in tree
    assert list(tmp_path.glob("**/headwater/catalog.db"))

    installed = next(venv.glob("lib/*/site-packages/headwater"))
    source = ROOT / "operator/headwater"
    assets = [file.relative_to(source) for kind in ("templates", "static") for file in source.glob(f"**/{kind}/*")]
    assert len(assets) > 20
    assert [name for name in assets if not (installed / name).exists()] == []
