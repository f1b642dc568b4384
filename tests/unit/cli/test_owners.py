"""What CI registers has owners."""

import pytest

from tests.support.extractors.checkouts import new_checkout, write
from tests.support.manifests import workspace

ORDERS = "kafka://broker:9092/orders"
SINK = {"name": "archive", "config": {"connector.class": "com.acme.ArchiveSink", "topics": "orders"}}


@pytest.fixture
def owners(cli, tmp_path):
    """Registers a connector, and returns the owners of the hit on it."""

    root = new_checkout(tmp_path / "shop")

    def register(*flags, codeowners=None):
        if codeowners:
            write(root / ".github/CODEOWNERS", codeowners)
        file = write(root / "deploy/kafka connect/archive.json", SINK)
        cli.ok("register", "kafka-connect", "--kafka=kafka://broker", "--workspace=shop", "--files", file, *flags)
        (hit,) = cli.json("impact", ORDERS)["hits"]
        return hit["owners"]

    return register


def test_the_flag_names_them_and_an_empty_variable_is_nobody(owners):
    assert owners("--owner=@acme/data", "--owner=", "--owner=a@acme.io", codeowners="* @all") == [
        "@acme/data",
        "a@acme.io",
    ]


def test_the_workspace_of_that_name_has_them_and_codeowners_only_adds(owners, apply):
    assert owners() == []
    apply(workspace(owners=["shop-team"]))
    assert owners() == ["shop-team"]
    assert owners(codeowners="* @all") == ["shop-team", "@all"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("\ufeff* @all\r\n*.json @a b@acme.io # @nobody\r\n", ["@a", "b@acme.io"]),
        ("/deploy/ @a\n* @all", ["@all"]),
        ("* @all\ndeploy/* @a", ["@all"]),
        ("* @all\n/deploy @a\n/archive.json @b", ["@a"]),
        ("kafka\\ connect/ @a", ["@a"]),
        ("deploy/**/arch?ve.json @a", ["@a"]),
        ("* @all\n/deploy/", []),
        ("* @all\n[Data][2] @a @@developer\n*.json\n^[Docs] @b\n*.md", ["@all", "@a"]),
        ("!*.json\n* @all", []),
    ],
)
def test_codeowners_is_read_as_the_git_hosts_do(owners, rules, expected):
    assert owners(codeowners=rules) == expected
