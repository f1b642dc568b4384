import asyncio

from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from kubernetes.client import Configuration

from headwater.kube import JOBS, Kube

MEGABYTE = 1 << 20


def test_pages_shrink_for_large_objects_and_grow_again():
    sizes, pages = [10] * 3 + [MEGABYTE] * 8 + [10] * 2000, {}

    async def page(request):
        start = int(request.query.get("continue", 0))
        numbers = range(start, min(len(sizes), start + int(request.query["limit"])))
        pages[start] = sum(sizes[number] for number in numbers)  # One that was given up is asked for again.
        items = [{"number": number, "text": "x" * sizes[number]} for number in numbers]
        more = {"continue": str(numbers.stop)} if numbers.stop < len(sizes) else {}
        return web.json_response({"metadata": more, "items": items})

    async def scenario():
        app = web.Application()
        app.router.add_get(JOBS.path(), page)
        async with Server(app) as server, Kube(Configuration(host=str(server.make_url("")))) as kube:
            return [item["number"] async for item in kube.list(JOBS, None)]

    assert asyncio.run(scenario()) == list(range(len(sizes)))
    assert max(pages.values()) <= 4 * MEGABYTE
    assert len(pages) < 25
