"""What a check builds."""

from collections import Counter

from headwater.model.declaration import Asset


def count_built_assets(monkeypatch):
    """How often each URI's stored text becomes a record, from now on."""
    built, parse = Counter(), Asset.model_validate_json

    def counting(text):
        asset = parse(text)
        built[asset.uri] += 1
        return asset

    monkeypatch.setattr(Asset, "model_validate_json", counting)
    return built
