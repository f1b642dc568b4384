import asyncio
from types import SimpleNamespace

from headwater.controller.runtime.cache import Cache, CachedObject
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.controller.status import update_status
from tests.unit.controller.test_cache import body


def test_a_check_too_long_for_a_status_keeps_its_first_changes_and_is_patched_once():
    patches = []

    async def send(_method, _path, patch, **_):
        patches.append(patch[-1]["value"])
        return body(2, patches[-1])

    context = SimpleNamespace(
        cache=Cache(),
        kube=SimpleNamespace(send=send),
        events=SimpleNamespace(record=lambda *_: None),
        patch_turns={},
        statuses_changed=asyncio.Event(),
    )
    changes = [{"id": str(number), "hits": ["x:" + "<" * 1000] * 20} for number in range(100)]
    outcome = Outcome(
        State.STALLED, Reason.BREAKING_CHANGE, "It breaks.", {"check": {"total": 100, "changes": changes}}
    )
    asyncio.run(update_status(context, CachedObject.from_json(body()), outcome))
    kept = patches[0]["check"]["changes"]
    assert kept == changes[: len(kept)] != []

    echo = body(2, patches[0]).replace(b"<", rb"\u003c")  # As the API server writes it.
    assert len(echo) < 1 << 20
    asyncio.run(update_status(context, CachedObject.from_json(echo), outcome))
    assert len(patches) == 1
