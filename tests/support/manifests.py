"""Manifests as dictionaries."""

from headwater.resources.documents import write_documents
from tests.support.catalog import ORDERS


def manifest(kind, name, spec, namespace=None):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "headwater.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def workspace(name="shop", **spec):
    return manifest("Workspace", name, spec)


def source(name="db", uri="postgres://db/shop", **spec):
    return manifest("Source", name, {"workspace": "shop", "uri": uri} | spec)


def data_asset(name="orders", uri=ORDERS, **spec):
    return manifest("DataAsset", name, {"workspace": "shop", "uri": uri} | spec)


def lineage_link(upstream, downstream, name="link", **spec):
    return manifest("LineageLink", name, {"workspace": "shop", "from": upstream, "to": downstream} | spec)


def database_proxy(name="db", uri="postgres://db/shop", **spec):
    base = {"workspace": "shop", "production": {"uri": uri}, "migrations": {"configMap": {"name": "migrations"}}}
    return manifest("DatabaseProxy", name, base | spec)


def config_map(files, name="migrations"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": files}


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def network_policy(name, **spec):
    """By default for all pods of its namespace."""
    body = {"metadata": {"name": name}, "spec": {"podSelector": {}} | spec}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", **body}


def with_metadata(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def as_yaml(*manifests):
    return write_documents(manifests)
