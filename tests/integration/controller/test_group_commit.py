import asyncio

from headwater.catalog.write.replace import Write
from headwater.controller.runtime.store import AsyncCatalog
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import InvalidInputError
from tests.support.catalog import declarer


def test_one_bad_write_does_not_fail_those_that_share_its_transaction(catalog):
    async def scenario():
        store = AsyncCatalog(catalog.database)
        unchecked = (
            Declaration.model_construct(assets=[Asset.model_construct(uri=uri)]) for uri in ("x:a", "bad", "x:b")
        )
        writes = [store.write(Write(declarer(f"d{number}"), each)) for number, each in enumerate(unchecked)]
        return await asyncio.gather(*writes, return_exceptions=True)

    assert isinstance(asyncio.run(scenario())[1], InvalidInputError)
    assert catalog.uris() == ["x:a", "x:b"]
