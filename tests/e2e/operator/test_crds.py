"""What the API server makes of the CRDs."""

import json

import pytest

from dev.shell import CommandError
from headwater import InvalidInputError
from tests.support import manifest_cases as cases
from tests.support.cluster import Namespace, spec_in_cluster, spec_in_folder
from tests.support.manifests import data_asset, source, workspace

ONLY_THE_OPERATOR_REFUSES = {
    "an unreadable URI",
    "a password in lineage",
    "a password in a link",
    "a token in a link",
    "a password in a property",
    "deep properties",
    "lineage to itself",
    "a link to itself, spelled otherwise",
    "two patterns",
    "a proxy for a table",
    "a proxy for a broker",
    "a path that climbs out",
    "an option for a URL",
    "a local repository",
    "an alias of another depth",
    "an alias of itself",
    "a rename by an annotation",
    "a container's name that is ours",
}


@pytest.fixture(scope="module")
def as_the_operator_gets_it(cluster):
    namespace = Namespace(cluster, "validation")

    def spec(text):
        stored = json.loads(namespace.kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", stdin=text))
        return spec_in_cluster(stored)

    return spec


@pytest.mark.parametrize("name", cases.ACCEPTED)
def test_what_validate_accepts_a_cluster_reads_the_same(as_the_operator_gets_it, tmp_path, name):
    (tmp_path / "case.yaml").write_text(cases.ACCEPTED[name])
    assert as_the_operator_gets_it(cases.ACCEPTED[name]) == spec_in_folder(tmp_path)


@pytest.mark.parametrize("name", cases.REFUSED)
def test_what_validate_refuses_a_cluster_refuses(as_the_operator_gets_it, name):
    with pytest.raises(InvalidInputError if name in ONLY_THE_OPERATOR_REFUSES else CommandError):
        as_the_operator_gets_it(cases.REFUSED[name][0])


def test_an_object_that_the_operator_has_not_seen_is_not_healthy(namespace):
    namespace.apply(workspace())
    assert namespace.get("hwws/shop")["status"] == {"observedGeneration": -1}


def test_category_short_names_columns_selection_and_explain(namespace):
    namespace.apply(workspace(), source(), data_asset(), data_asset("other", "x:a", workspace="other"))
    assert len(namespace.kubectl("get", "headwater", "-o", "name").split()) == 4
    assert len(namespace.kubectl("get", "hwws,hwsrc,hwda,hwll,hwdb", "-o", "name").split()) == 4
    heading, row = namespace.kubectl("get", "hwda", "--field-selector=spec.workspace=other").splitlines()
    assert heading.split() == ["NAME", "WORKSPACE", "URI", "READY", "INSYNC", "STATUS", "AGE"]
    assert row.split()[:3] == ["other", "other", "x:a"]
    assert "Whether it may be null." in namespace.kubectl("explain", "dataasset.spec.schema.columns.nullable")
