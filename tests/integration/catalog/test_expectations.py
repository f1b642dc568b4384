import itertools

import pytest

from headwater.model.schema import expectation_facts
from tests.support.catalog import declarer, proxy, scan, schema

EXPECTED = schema("id int64", {"name": "email", "type": "int64", "checks": ["> 0"]}, facts=expectation_facts())


@pytest.mark.parametrize("complete", [True, False])
def test_an_expectation_never_displaces_what_is_known_of_the_table(new_catalog, complete):
    statements = [
        (declarer("notes", "science"), None),
        (proxy("frames", "science"), EXPECTED),
        (scan(), schema("id bigint", "email text", complete=complete)),
    ]
    for order in itertools.permutations(statements):
        catalog = new_catalog()
        for who, stated in order:
            catalog.describe(who, schema=stated)
        shown = catalog.show()
        assert [(each.type, each.checks) for each in shown.schema_.columns] == [("bigint", []), ("text", ["> 0"])]
        assert [(each.column, each.stated) for each in shown.drift] == [("email", "int64")]
