"""Random writes that contest a few URIs in every way, and ways to change how a write is cut up."""

from headwater.catalog.write.replace import Write, release, retraction
from tests.support.catalog import declarer, edge, job, link, proxy, registration, scan, schema, stating

URIS = [*(f"postgres://{host}/shop.a.t{number}" for host in ("db", "old") for number in range(3)), "s3://lake/t"]


def in_chunks(monkeypatch, characters, rows=2):
    monkeypatch.setattr("headwater.catalog.write.chunks.CHUNK_SIZE", characters)
    monkeypatch.setattr("headwater.catalog.write.statements.ROWS_AT_A_TIME", rows)


def without_seals(monkeypatch):
    monkeypatch.setattr("headwater.catalog.write.entries.sealed_marks", lambda *_: None)


def answering(monkeypatch, characters):
    monkeypatch.setattr("headwater.catalog.write.changes.MAX_ANSWERED", characters)


def story(chance, length):
    """Nearly half of the writes repeat, orphan or retract an earlier one."""
    latest = {}
    for _ in range(length):
        if latest and chance.random() < 0.45:
            write = chance.choice(list(latest.values()))
            who = write.declarer
            yield chance.choice([write, write, write, Write(who, None), release(who, "Orphan"), retraction(who)])
        else:
            write = _new_write(chance)
            latest[write.declarer.key] = write
            yield write


def _new_write(chance):
    workspace, cluster = chance.choice("ab"), chance.choice(["prod", "prod", "east"])

    def some(items, most=3):
        return chance.sample(items, chance.randint(0, min(most, len(items))))

    def seldom(**fields):
        return fields if chance.random() < 0.25 else {}

    def asset(uri, *, complete=True, **more):
        columns = (f"{name} {chance.choice(['int', 'text'])}" for name in some(["id", "email", "total"]))
        keys = [{"columns": ["id"], "references": other} for other in some(URIS, 1)]
        stated = schema(*columns, complete=complete, foreignKeys=keys)
        return {
            "uri": uri,
            "tags": some(["a", "b"]),
            "schema": stated,
            **seldom(properties={"dbt.source": True}),
            **more,
        }

    def edges():
        targets = [*URIS, "bi://x/report", "postgres://db/shop.a.*"]
        return [edge(uri, chance.choice(targets), *some(["id>id", "x>id"])) for uri in some(URIS)]

    match chance.randrange(7):
        case 0 | 1:
            who = declarer(
                chance.choice("xy"), workspace, cluster=cluster, **seldom(annotates=True), **seldom(priority=1)
            )
            more = seldom(previousUris=some(URIS, 1)) | seldom(schemaFrom=chance.choice(URIS))
            return stating(who, assets=[asset(chance.choice(URIS), complete=False, **more)])
        case 2 | 3:
            who = chance.choice(
                [proxy("db", workspace, cluster=cluster), scan("db", workspace), registration("r", workspace)]
            )
            return stating(who, "inputs", assets=list(map(asset, some(URIS, 6))), edges=edges())
        case 4:
            assets = [asset(uri, complete=False, **seldom(symlinks=some(URIS, 1))) for uri in some(URIS)]
            return stating(job("load", workspace), assets=assets, edges=edges())
        case 5:
            return stating(link("link", workspace), edges=edges())
    source = {"uri": "postgres://db", "aliases": some(["postgres://old"]), "allow": {"claim": some(["*"])}}
    return stating(declarer("db", workspace, kind="Source"), sources=[source])


def following(monkeypatch, steps):
    """Names are followed through this many aliases at once, in place of seven. Short chains then take many rounds."""
    monkeypatch.setattr("headwater.catalog.aliases._MAX_HOPS", steps + 1)


def in_rounds(monkeypatch, rounds):
    monkeypatch.setattr("headwater.catalog.write.replace.MAX_ALIAS_ROUNDS", rounds)
