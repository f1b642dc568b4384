from headwater.extractors.avro.extract import extract_avro
from headwater.extractors.sdk.git import Repository
from tests.support.checkouts import write


def record(full_name, /, **fields):
    """A field is its type, or its type and its further keys."""
    typed = {name: each if isinstance(each, tuple) else (each, {}) for name, each in fields.items()}
    listed = [{"name": name, "type": type, **more} for name, (type, more) in typed.items()]
    return {"type": "record", "name": full_name, "fields": listed}


def enum(name, symbols, **more):
    return {"type": "enum", "name": name, "symbols": list(symbols), **more}


def array(items):
    return {"type": "array", "items": items}


def extract(root, files):
    written = [write(root / name, content) for name, content in files.items()]
    return extract_avro(written, Repository("github.com/acme/shop", root))


def only_asset(root, schema):
    (asset,) = extract(root, {"a.avsc": schema}).declaration.assets
    return asset
