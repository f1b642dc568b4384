import json
import tracemalloc

import pytest

from headwater.controller.runtime.cache import Cache, CachedObject, Lane
from tests.support.manifests import data_asset

OURS = {"observedGeneration": 1}


def body(version=1, status=None, metadata=None, **spec):
    given = {"name": "orders", "namespace": "shop", "uid": "1", "generation": 1, "resourceVersion": str(version)}
    given |= {"creationTimestamp": "2026-01-01T00:00:00Z"} | (metadata or {})
    return json.dumps(data_asset(**spec) | {"metadata": given, "status": status or {}}).encode()


@pytest.mark.parametrize(
    "text",
    [
        body(properties={"p": [{}] * 300_000}),
        body(status={"notes": ["ab"] * 50_000}),
        body(metadata={"annotations": {"a": "a" * 250_000}, "managedFields": [{}] * 300_000}),
    ],
    ids=["spec", "status", "metadata"],
)
def test_a_large_object_takes_no_more_room_than_a_small_one(text):
    CachedObject.from_json(body())
    tracemalloc.start()
    obj = CachedObject.from_json(text)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert obj.workspace == "shop"
    assert kept < Lane.SMALL.max_bytes
    assert peak < 2 * len(text)


@pytest.mark.parametrize(
    ("event", "is_echo"),
    [
        (body(2, OURS), True),
        (body(2, {"observedGeneration": 7}), False),
        (body(2, OURS, {"generation": 2}), False),
        (body(2, OURS, {"annotations": {"headwater.dev/git-revision": "abc"}}), False),
        (body(2, OURS, {"deletionTimestamp": "2026-01-02T00:00:00Z"}), False),
    ],
    ids=["ours", "another status", "an edit", "an annotation", "a deletion"],
)
@pytest.mark.parametrize("is_answered", [False, True])
def test_only_the_operators_own_patch_is_an_echo(event, is_echo, is_answered):
    cache, obj = Cache(), CachedObject.from_json(body())
    cache.put(obj)
    if is_answered:
        obj.status, obj.status_version = OURS, 2
    else:
        cache.statuses_in_flight[obj.key] = OURS
    assert cache.take_echo(event) == is_echo
    assert not (is_echo and cache.take_echo(body(3, OURS)))
