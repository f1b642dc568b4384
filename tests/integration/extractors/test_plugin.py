"""An extractor in a package of its own, installed with pip, works wherever ours do."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dev.shell import run
from tests.support.extractors.plugin import PAGE, write_package

pytestmark = pytest.mark.slow

FLAGS = "--files orders.csv --uri s3://lake/exports"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = write_package(tmp_path_factory.mktemp("package"))
    run(sys.executable, "-m", "pip", "install", "--target", folder / "installed", folder)
    return folder


@pytest.fixture
def installed(package, tmp_path):
    """A copy of what pip installed, which a test may break."""
    return shutil.copytree(package / "installed", tmp_path / "installed")


@pytest.fixture
def shell(installed, tmp_path):
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": installed}
    environment = os.environ | {
        name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in paths.items()
    }
    (tmp_path / "orders.csv").write_text("id,total\n")
    return lambda script: subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_the_pages_commands_register_a_file_and_a_check_finds_a_dropped_column(shell):
    shown = shell(re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1])
    assert shown.returncode == 0, shown.stderr
    assert "Registration/default/csv-headers/s3://lake/exports" in shown.stdout

    checked = shell(f"echo id > orders.csv; headwater check csv-headers {FLAGS} -o json")
    assert checked.returncode == 1, checked.stderr
    assert [(change["kind"], change["column"]) for change in json.loads(checked.stdout)["changes"]] == [
        ("column-dropped", "total")
    ]


def test_python_has_its_function(shell, tmp_path):
    (tmp_path / "program.py").write_text(
        "from headwater import Client, extract\n"
        "with Client() as client:\n"
        "    client.register(extract.csv_headers('orders.csv', uri='s3://lake/exports', header_row=1))\n"
        "    print(*(column.name for column in client.show('s3://lake/exports/orders.csv').schema_.columns))\n"
        "extract.csv_headers('orders.csv', uri='s3://lake/exports', header_rwo=1)\n"
    )
    done = shell("python program.py")
    assert done.stdout == "id total\n"
    assert "header_rwo: unknown option; did you mean header_row?" in done.stderr


def test_validate_checks_its_options(shell, package, tmp_path):
    shutil.copy(package / "source.yaml", tmp_path)
    assert shell("headwater validate -f source.yaml").returncode == 0
    refused = shell("sed s/headerRow/headerRwo/ source.yaml | headwater validate -f -")
    assert refused.returncode == 1
    assert "spec.discovery.options.headerRwo: unknown option; did you mean headerRow?" in refused.stdout


def test_where_it_is_not_installed_validate_says_that_the_options_are_unchecked(cli, package):
    done = cli("validate", "-f", package / "source.yaml")
    assert done.code == 0
    assert "csv-headers is not installed here, so its options were not checked" in done.err


def test_a_broken_package_is_named_and_leaves_the_other_extractors_working(shell, installed):
    (installed / "csv_headers/spec.py").write_text("import a_library_that_is_missing")
    listed = shell("headwater register --help")
    assert "postgres" in listed.stdout
    refused = shell(f"headwater register csv-headers {FLAGS}")
    assert refused.returncode == 3
    assert "csv-headers of the package csv-headers: ModuleNotFoundError" in refused.stderr


def test_a_package_cannot_take_the_place_of_another_extractor(shell, installed):
    next(installed.glob("*.dist-info/entry_points.txt")).write_text(
        "[headwater.extractors]\navro = csv_headers.spec:SPEC\n"
    )
    refused = shell("headwater register avro --files orders.csv")
    assert refused.returncode == 3
    assert "csv-headers and headwater each have an extractor called avro" in refused.stderr
