import json

import pytest

from headwater.kube.decoding import decode

NEIGHBOUR = {"text": 'é😀 [[{" \\ud800 1e999 \\', "numbers": [-1.5e-300, 2**63 - 1], "fieldsV1": [[{}], []]}


@pytest.mark.parametrize(
    ("odd", "read"),
    [
        (b"[" * 100_000 + b"]" * 100_000, json.loads("[" * 99 + "]" * 99)),
        (b'"a\xff"', "a\ufffd"),
        (rb'{"\uD800":"\udc00a"}', {"?": "?a"}),
        (b"[-1e999," + b"9" * 5000 + b"]", [0, 0]),
    ],
    ids=["depth", "bytes", "surrogates", "numbers"],
)
def test_an_odd_object_does_not_change_the_others_on_its_page(odd, read):
    neighbour = json.dumps(NEIGHBOUR).encode()
    assert decode(b"[%b,%b,%b]" % (neighbour, odd, neighbour), list) == [NEIGHBOUR, read, NEIGHBOUR]
