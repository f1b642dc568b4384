import json

import pytest

from headwater.server.costs import PER_OBJECT, PER_VALUE, JsonCost

TEXT = json.dumps([{"a": 'x"{,[', "b\\": ["\\", "", '\\"{']}, {}]).encode()


@pytest.mark.parametrize("size", range(1, len(TEXT) + 1, 3))
def test_marks_in_texts_do_not_count_wherever_the_body_is_cut(size):
    cost = JsonCost()
    for start in range(0, len(TEXT), size):
        cost.add(TEXT[start : start + size])
    assert cost.kept == len(TEXT) + 8 * PER_VALUE + 2 * PER_OBJECT


def test_utf_16_cannot_hide_its_objects():
    cost = JsonCost()
    cost.add(json.dumps(['"', *[{}] * 100]).encode("utf-16"))
    assert cost.kept > 100 * PER_OBJECT
