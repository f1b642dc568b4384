"""Short ways to write Avro schemas and to read them."""

from headwater.extractors.avro.extract import extract_avro
from headwater.extractors.sdk.git import Repository
from tests.support.extractors.checkouts import write


def record(full_name, /, **fields):
    """A field is its type, or its type and its further keys."""
    typed = {name: field if isinstance(field, tuple) else (field, {}) for name, field in fields.items()}
    listed = [{"name": name, "type": type, **more} for name, (type, more) in typed.items()]
    return {"type": "record", "name": full_name, "fields": listed}


def enum(name, symbols, **more):
    return {"type": "enum", "name": name, "symbols": list(symbols), **more}


def array(items):
    return {"type": "array", "items": items}


def read(root, files):
    """Reads files that exist, as from a checkout at `root`."""
    return extract_avro(files, Repository("github.com/acme/shop", root))


def extract(root, files):
    return read(root, [write(root / name, content) for name, content in files.items()])


def only_asset(root, schema):
    (asset,) = extract(root, {"a.avsc": schema}).declaration.assets
    return asset
