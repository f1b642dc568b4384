"""Runs an extractor without a catalog."""

from headwater.extractors.sdk.plan import Context


def run(extractor, *, known=None, mode="register"):
    """Takes what a function of `headwater.extract` returns. `known` has the catalog's schemas, by URI."""

    def lookup(prefix):
        return {uri: schema for uri, schema in (known or {}).items() if uri.startswith(prefix)}

    return extractor.plan.run(Context(lookup, mode))
