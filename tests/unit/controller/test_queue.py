import asyncio

from headwater.controller.runtime.cache import Key
from headwater.controller.runtime.workqueue import WorkQueue, backoff


def key(namespace, name):
    return Key("DataAsset", namespace, name)


def test_keys_are_held_once_and_namespaces_take_turns():
    async def scenario():
        queue = WorkQueue()
        for each in (key("busy", "1"), key("busy", "2"), key("busy", "1"), key("busy", "3"), key("quiet", "q")):
            queue.add(each)
        return [(await queue.take()).name for _ in range(len(queue))]

    assert asyncio.run(scenario()) == ["1", "q", "2", "3"]


def test_a_key_added_while_it_is_worked_on_comes_again_afterwards():
    async def scenario():
        queue = WorkQueue()
        queue.add(key("a", "1"))
        taken = await queue.take()
        queue.add(taken)
        queue.add(key("a", "2"))
        meanwhile = await queue.take()
        queue.finish(taken)
        return meanwhile.name, (await queue.take()).name

    assert asyncio.run(scenario()) == ("2", "1")


def test_backoff_doubles_up_to_a_limit():
    assert [backoff(failures, first=1) for failures in (0, 1, 2, 5000)] == [1, 2, 4, 300]


def test_working_off_waits_for_a_turn_that_began_afterwards():
    async def scenario():
        queue = WorkQueue()
        queue.add(key("a", "1"))
        taken = await queue.take()
        waiting = asyncio.create_task(queue.work_off([taken]))
        await asyncio.sleep(0)
        queue.finish(taken)
        await queue.take()
        await asyncio.sleep(0)
        was_early = waiting.done()
        queue.retry(taken)
        await asyncio.sleep(0)
        return was_early, waiting.done()

    assert asyncio.run(scenario()) == (False, True)
