import asyncio
from types import SimpleNamespace

from headwater.controller.runtime.outages import Outage


def test_objects_take_turns_at_trying_and_the_first_success_wakes_all(monkeypatch):
    monkeypatch.setattr("headwater.controller.runtime.outages._PROBE_SECONDS", 0)

    async def scenario():
        outage, added = Outage(), []

        def add(key):
            added.append(key)
            outage.record(key, failed=len(added) < 6)

        for key in "abcd":
            outage.record(key, failed=True)
        outage.record("never failed", failed=False)
        probe = asyncio.create_task(outage.probe(SimpleNamespace(add=add)))
        for _ in range(8):  # One to start, six tries, and one for all the rest.
            await asyncio.sleep(0)
        probe.cancel()
        return "".join(added)

    assert asyncio.run(scenario()) == "abcdab" + "cda"
