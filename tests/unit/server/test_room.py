import asyncio

from headwater.server.room import Room


async def taking(room, *arguments):
    task = asyncio.create_task(room.take(*arguments))
    await settled()
    return task


async def settled():
    for _ in range(5):
        await asyncio.sleep(0)


def test_a_large_request_is_not_starved_by_smaller_ones():
    async def test():
        room = Room(10)
        await room.take(6)
        large, small = await taking(room, 10), await taking(room, 1)
        assert (large.done(), small.done()) == (False, False)
        room.give_back(6)
        await settled()
        assert (large.done(), small.done()) == (True, False)

    asyncio.run(test())


def test_a_caller_past_its_share_holds_up_no_other():
    async def test():
        room = Room(10, share=5)
        await room.take(5, "busy")
        again, other = await taking(room, 1, "busy"), await taking(room, 5, "other")
        assert (again.done(), other.done()) == (False, True)
        room.give_back(5, "busy")
        await again

    asyncio.run(test())


def test_a_waiter_that_is_cancelled_keeps_nothing_even_if_its_turn_had_come():
    async def test():
        room = Room(2)
        await room.take(2)
        early, late = await taking(room, 2), await taking(room, 2)
        early.cancel()
        await settled()
        room.give_back(2)
        late.cancel()
        await settled()
        assert room.try_take(2)
        assert not room.try_take(1)

    asyncio.run(test())
