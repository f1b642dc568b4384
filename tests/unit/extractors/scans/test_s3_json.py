import io
import json

import pytest

from headwater.extractors.s3.json_keys import MAP_VALUES
from headwater.extractors.s3.sampling import json_prefix


def read(records):
    text = json_prefix(io.BytesIO(json.dumps(records).encode()), 1000, is_gzipped=False)
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    "maps",
    [
        [{"ann@example.com": 1}],
        [{"ann@example.com": 1, "bob": 2}],
        [{"48213": "a", "u-48214": "b"}] * 5,
        [{"9f8e7d6c-1a2b-1c3d-8e4f-202404060000": [1]}, {"cus_9s6XKzkNRiz8i3": [2]}],
        [{"2024-04-06": 1, "10.0.0.1": 2, "+49 151 2345678": 3}],
        [{"ned stark": 5, "O Brien, Pat": 4}],
        [{"Ann Lee": 5}],
        [{"ann@acme.unusual": 5}],
        [{"ann": 1}, {"bob": 2.5}, {"eve": 3}],
        [{"ann": {"age": 30}, "bob": {"age": 40}}],
        [{"Ann Lee": 1, "Bob Ray": 2}] * 5,
    ],
)
def test_keys_that_are_data_are_taken_out(maps):
    expected = [{MAP_VALUES: list(one.values())} for one in maps]
    assert read(maps) == expected
    assert read([{"id": 1, "lines": [{"by": one}]} for one in maps]) == [
        {"id": 1, "lines": [{"by": one}]} for one in expected
    ]


@pytest.mark.parametrize(
    "records",
    [
        [{"x": 1, "y": 2, "z": 3}],
        [{"flavour": "a", "aroma": "b", "sha256": "c", "address2": "d", "sales_2024": "e", "@timestamp": "f"}] * 5,
        [{"billing": {"city": "a"}, "shipping": {"city": "b"}}],
        [{"pickup": {"city": "a"}, "dropoff": {"city": "b"}}] * 3,
        [{"heart rate": 1, "body weight": 2}],
        [{"First Name": "a", "Last Name": "b"}],
        [{"id": 1, "kind": "a", "at": 1, **{rare: 1}} for rare in ("clicked", "scrolled", "hovered")],
    ],
)
def test_fields_stay(records):
    assert read(records) == records


def test_fields_stay_beside_a_key_that_is_data():
    assert read([{"total": 3, "ann@example.com": 3}]) == [{"total": 3, MAP_VALUES: [3]}]
