import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from dev.shell import free_port
from headwater import UsageError
from headwater.catalog.db.engine import Database
from headwater.catalog.db.group_commit import LARGEST_GROUP, GroupCommit, GroupWriter
from headwater.model.errors import CatalogUnavailableError, LeadershipLostError


def test_an_unreachable_database_is_reported_without_its_password():
    with pytest.raises(CatalogUnavailableError, match="refused") as failure:
        Database(f"postgresql://app:hunter2@127.0.0.1:{free_port()}/catalog").open()
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("url", ["catalog.db", "sqlite://catalog.db", "mysql://db/x", "postgresql://a:b@hunter2@db/x"])
def test_a_url_that_names_no_catalog_is_wrong_usage(url):
    with pytest.raises(UsageError, match="sqlite:///FILE"):
        Database(url)


def submit_together(commit, items, size=lambda _: 1):
    async def scenario():
        group = GroupCommit(commit, size)
        return await asyncio.gather(*map(group.submit, items), return_exceptions=True)

    return asyncio.run(scenario())


def test_a_group_ends_at_its_largest_size():
    groups = submit_together(lambda items: [items] * len(items), "abc", size=lambda _: LARGEST_GROUP // 2)
    assert groups == [["a", "b"], ["a", "b"], ["c"]]


@pytest.mark.parametrize("error", [CatalogUnavailableError("down"), LeadershipLostError("deposed")])
def test_a_fault_that_is_no_writes_own_is_not_tried_again_for_each(error):
    tried = []

    def commit(items):
        tried.append(items)
        raise error

    assert submit_together(commit, "ab") == [error, error]
    assert tried == [["a", "b"]]


def test_a_caller_that_gives_up_does_not_stop_the_others():
    async def scenario():
        loop = asyncio.get_running_loop()

        def commit(items):
            loop.call_soon_threadsafe(during.cancel)
            return [items] * len(items)

        group = GroupCommit(commit, len)
        before, during, patient = (asyncio.create_task(group.submit(item)) for item in "abc")
        loop.call_soon(before.cancel)
        return await asyncio.wait_for(patient, 10)

    assert asyncio.run(scenario()) == ["b", "c"]


def test_callers_on_different_event_loops_are_all_answered():
    both = threading.Barrier(2, timeout=10)

    def commit(items):
        both.wait()
        return items

    group = GroupCommit(commit, len)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda item: asyncio.run(group.submit(item)), "ab")) == ["a", "b"]


def test_senders_that_wait_for_their_answers_come_to_share_each_commit():
    sizes = []

    def commit(items):
        sizes.append(len(items))
        time.sleep(0.1)  # The next group gathers for as long.
        return items

    group = GroupCommit(commit, size=lambda _: 1, gathers=True)

    async def send(times):
        for number in range(times):
            assert await group.submit(number) == number

    async def one_and_then_three():
        first = asyncio.create_task(send(3))
        await asyncio.sleep(0)  # It submits,
        await asyncio.sleep(0)  # and its commit begins.
        await asyncio.gather(first, send(2), send(2), send(2))

    asyncio.run(one_and_then_three())
    assert sizes == [1, 4, 4]


def test_a_large_write_holds_up_no_small_one():
    small_is_done = threading.Event()

    def work(_connection, sizes):
        return [size < LARGEST_GROUP or small_is_done.wait(60) for size in sizes]

    async def scenario():
        writer = GroupWriter(SimpleNamespace(write=lambda work, wait: work(None)), work, size=int)
        large = asyncio.create_task(writer.submit(LARGEST_GROUP))
        await asyncio.sleep(0)
        assert await writer.submit(1)
        small_is_done.set()
        return await large

    assert asyncio.run(scenario())
