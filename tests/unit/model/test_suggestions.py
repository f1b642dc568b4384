import pytest

from headwater.model.search.suggestions import closest_uri

ORDERS = "postgres://db:5432/shop.public.orders"


@pytest.mark.parametrize("table", ["ordres", "oders", "orrders", "ordars", "xorders", "order"])
def test_a_name_that_is_one_edit_away_is_suggested(table):
    assert closest_uri(f"postgres://db:5432/shop.public.{table}", [ORDERS]) == ORDERS


@pytest.mark.parametrize(("unknown", "declared"), [("odrres", "orders"), ("abc", "abd"), ("log_2025", "log_2026")])
def test_two_edits_a_short_name_or_another_number_are_no_typo(unknown, declared):
    assert closest_uri(f"dbt:shop.{unknown}", [f"dbt:shop.{declared}"]) is None
