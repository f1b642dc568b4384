from headwater import InvalidInputError
from tests.support.catalog_state import reconcile_together


def test_one_bad_write_does_not_fail_those_that_share_its_transaction(catalog):
    _, bad, _ = reconcile_together(catalog, "x:a", "bad", "x:b")
    assert isinstance(bad, InvalidInputError)
    assert catalog.uris() == ["x:a", "x:b"]
