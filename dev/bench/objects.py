"""Made-up DataAssets, and the requests with which a benchmark makes, edits and awaits them."""

import asyncio
import json
import random
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

import aiohttp

from headwater.controller.runtime.cache import resource_of
from headwater.controller.runtime.conditions import is_ready, timestamp
from headwater.kube import Kube, Object, Resource, authorization
from headwater.resources import API_VERSION

T = TypeVar("T")

COLUMNS = 20
AT_ONCE = 16
DATA_ASSETS = resource_of("DataAsset")
_NOUNS = "account address basket carrier customer discount invoice order parcel payment product refund store tax"
_FACTS = "amount code count currency date id name note price rank region score status total type weight"
_TYPES = ("bigint", "text", "boolean", "numeric(10,2)", "timestamptz", "uuid", "varchar(255)")


def data_asset(namespace: str, number: int, description: str = "One row for each") -> Object:
    chance = random.Random(number)
    noun = chance.choice(_NOUNS.split())
    pairs = chance.sample([(noun, fact) for noun in _NOUNS.split() for fact in _FACTS.split()], COLUMNS)
    columns = [
        {"name": f"{noun}_{fact}", "type": chance.choice(_TYPES), "description": f"The {fact} of the {noun}."}
        for noun, fact in pairs
    ]
    spec = {
        "workspace": "team",
        "uri": f"postgres://db.acme.io:5432/{namespace}.public.{noun}_{number}",
        "description": f"{description} {noun}.",
        "owners": [f"{noun}@acme.io"],
        "tags": [f"tier-{number % 3}"],
        "schema": {"columns": columns},
    }
    metadata = {"name": f"table-{number}", "namespace": namespace, "labels": {"shard": "ab"[number % 2]}}
    return {"apiVersion": API_VERSION, "kind": "DataAsset", "metadata": metadata, "spec": spec}


async def fill(kube: Kube, namespace: str, count: int) -> None:
    """By server-side apply, as Flux does."""
    await kube.create(Resource("v1", "namespaces"), {"metadata": {"name": namespace}})
    metadata = {"name": "team", "namespace": namespace, "labels": {"shard": "a"}}
    workspace = {"apiVersion": API_VERSION, "kind": "Workspace", "metadata": metadata, "spec": {}}
    await kube.apply(resource_of("Workspace"), workspace)
    await _for_each(range(count), lambda number: kube.apply(DATA_ASSETS, data_asset(namespace, number)))


async def patch_statuses(kube: Kube, namespace: str, count: int) -> None:
    """The floor. Each is as large as the operator's and says "not Ready", so the next run has all to do again."""
    shared = {"reason": "Floor", "observedGeneration": 1, "lastTransitionTime": timestamp()}
    conditions = [
        {"type": "Ready", "status": "False", "message": "In the catalog"} | shared,
        {"type": "SchemaInSync", "status": "False", "message": "No complete schema is in the catalog."} | shared,
    ]

    async def patch(number: int) -> None:
        uri = f"postgres://db.acme.io:5432/{namespace}.public.table_{number}"
        status = {"observedGeneration": 1, "uri": uri, "conditions": conditions}
        await kube.request(
            "PATCH",
            DATA_ASSETS.path(namespace, f"table-{number}") + "/status",
            [{"op": "add", "path": "/status", "value": status}],
            headers={"Content-Type": "application/json-patch+json"},
        )

    await _for_each(range(count), patch)


async def until_ready(kube: Kube, namespace: str, count: int, since: int) -> None:
    """Watches the rows that `kubectl get` would print, which costs the API server least."""
    ready: set[str] = set()
    as_table = "application/json;as=Table;g=meta.k8s.io;v=v1"
    async for table in _watch(kube, namespace, since, {"includeObject": "None"}, as_table):
        ready.update(row["cells"][0] for row in table["rows"] if "True" in row["cells"])
        if len(ready) == count:
            return


async def edit_times(kube: Kube, namespace: str, *, goes_on: Callable[[], bool]) -> list[float]:
    """Edits one object again and again. Each time is from sending the edit to seeing it Ready."""
    times: list[float] = []
    changes = _watch(kube, namespace, 0, {"fieldSelector": "metadata.name=table-0"}, "application/json")
    await anext(changes)
    while goes_on():
        start = time.perf_counter()
        edited = await kube.apply(DATA_ASSETS, data_asset(namespace, 0, f"As of {time.time()}, one for each"))
        status: Object = {}
        while not (is_ready(status) and status["observedGeneration"] == edited["metadata"]["generation"]):
            status = (await anext(changes))["status"]
        times.append(time.perf_counter() - start)
        await asyncio.sleep(0.1)
    return times


async def _watch(kube: Kube, namespace: str, since: int, query: dict[str, str], accept: str) -> AsyncIterator[Object]:
    configuration, version = kube.configuration, str(since)
    headers = {"Accept": accept, "Authorization": str(authorization(configuration))}
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=300), raise_for_status=True) as session:
        while True:  # The API server hangs up on a watcher that falls behind.
            url, options = configuration.host + DATA_ASSETS.path(namespace), {"watch": "1", "resourceVersion": version}
            async with session.get(url, params=options | query, headers=headers, ssl=tls) as response:
                async for line in response.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise RuntimeError(f"The watch failed: {event['object']['message']}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    yield event["object"]


async def _for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def take_turns() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(take_turns() for _ in range(AT_ONCE)))
