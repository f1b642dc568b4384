"""A small asynchronous client of the Kubernetes API. The official library only finds and refreshes the credentials."""

import asyncio
import math
import os
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, Self

import aiohttp
from kubernetes import config
from kubernetes.client import Configuration

from headwater.kube.decoding import decode
from headwater.kube.paging import Page, Pager
from headwater.model.errors import UnavailableError

Object = dict[str, Any]
"""A Kubernetes object, or a part of one, as parsed JSON."""

MAX_CONNECTIONS = 16
_PAGE_SIZE = 500
_CREDENTIALS_TTL_SECONDS = 5
_TOO_LARGE = ("request is too large", "message larger than max")
ONLY_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
ONLY_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class KubeError(UnavailableError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_rejection(self) -> bool:
        """Whether a healthy API server said no, because of RBAC, a quota, an admission policy or a size."""
        refusals = HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY
        return self.status in refusals or self.is_too_large

    @property
    def is_too_large(self) -> bool:
        """The API server passes on the limits of etcd and of gRPC as errors of its own."""
        return self.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
            self.status == HTTPStatus.INTERNAL_SERVER_ERROR and any(words in str(self) for words in _TOO_LARGE)
        )


@dataclass(frozen=True)
class Resource:
    """A type of object, as the API's paths name it."""

    api_version: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace else None
        return "/" + "/".join(filter(None, [root, self.api_version, scope, self.plural, name]))


ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
CONFIG_MAPS = Resource("v1", "configmaps")
EVENTS = Resource("v1", "events")
JOBS = Resource("batch/v1", "jobs")
LEASES = Resource("coordination.k8s.io/v1", "leases")
NAMESPACES = Resource("v1", "namespaces")
NETWORK_POLICIES = Resource("networking.k8s.io/v1", "networkpolicies")
PODS = Resource("v1", "pods")
TOKEN_REVIEWS = Resource("authentication.k8s.io/v1", "tokenreviews")


def creation_time(body: Object) -> int:
    """In seconds since 1970."""
    return int(datetime.fromisoformat(body["metadata"]["creationTimestamp"]).timestamp())


def load_configuration() -> Configuration:
    """The pod's service account, or the current kubeconfig. If KUBECONFIG is set, it wins."""
    configuration, kubeconfig = Configuration(), os.environ.get("KUBECONFIG")
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and kubeconfig is None:
            config.load_incluster_config(configuration)
        else:
            config.load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
    except config.ConfigException as error:
        raise KubeError(f"No cluster to connect to: {error} Set KUBECONFIG, or run in a pod.") from None
    return configuration


def authorization(configuration: Configuration) -> str | None:
    """The Authorization header, refreshed if it is about to expire."""
    return configuration.get_api_key_with_prefix("BearerToken", alias="authorization")


class Kube:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self._authorization: str | None = None
        self._refresh_at = -math.inf

    async def __aenter__(self) -> Self:
        self._session = self.new_session(connections=MAX_CONNECTIONS)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType, connections: int = 0) -> aiohttp.ClientSession:
        """Its requests carry the credentials. By default it opens any number of connections."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._ssl_context(), limit=connections),
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=30),
            headers={"User-Agent": "headwater"},
            middlewares=(*middlewares, self._authenticate, Pager()),
        )

    async def get(
        self, resource: Resource, namespace: str | None, name: str, *, only_metadata: bool = False
    ) -> Object | None:
        """None only if the API server says that it does not exist."""
        headers = {"Accept": ONLY_METADATA} if only_metadata else {}
        try:
            return await self.request("GET", resource.path(namespace, name), headers=headers)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def list(
        self,
        resource: Resource,
        namespace: str | None,
        *,
        labels: str = "",
        fields: str = "",
        only_metadata: bool = False,
    ) -> AsyncIterator[Object]:
        query = {"limit": str(_PAGE_SIZE), "labelSelector": labels, "fieldSelector": fields}
        headers = {"Accept": ONLY_METADATA_LIST} if only_metadata else {}
        while True:
            page = decode(await self.send("GET", resource.path(namespace), query=query, headers=headers), Page)
            for item in page.items or ():
                yield decode(item, Object)
            if not page.metadata.get("continue"):
                return
            query["continue"] = page.metadata["continue"]

    async def current_version(self, resource: Resource, namespace: str | None, *, labels: str = "") -> int:
        """The current resourceVersion of the cluster's storage."""
        page = await self.send("GET", resource.path(namespace), query={"limit": "1", "labelSelector": labels})
        return int(decode(page, Page).metadata["resourceVersion"])

    async def create(self, resource: Resource, body: Object) -> Object:
        return await self.request("POST", resource.path(body["metadata"].get("namespace")), body)

    async def replace(self, resource: Resource, body: Object) -> Object:
        return await self.request("PUT", resource.path(body["metadata"]["namespace"], body["metadata"]["name"]), body)

    async def apply(self, resource: Resource, body: Object) -> Object:
        """Create or update the object, by server-side apply."""
        path = resource.path(body["metadata"]["namespace"], body["metadata"]["name"])
        options = {"fieldManager": "headwater", "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return await self.request("PATCH", path, body, query=options, headers=headers)

    async def delete(self, resource: Resource, body: Object) -> None:
        """Delete the object and what it owns. It is no error if it is gone already, or has been replaced."""
        metadata = body["metadata"]
        options = {"propagationPolicy": "Background", "preconditions": {"uid": metadata["uid"]}}
        try:
            await self.request("DELETE", resource.path(metadata["namespace"], metadata["name"]), options)
        except KubeError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Object:
        return decode(await self.send(method, path, body, query=query, headers=headers), Object)

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """The answer as JSON, for a caller that needs only a part of it."""
        url = self.configuration.host + path
        try:
            async with self._session.request(method, url, json=body, params=query, headers=headers) as response:
                content = await response.read() if response.content_type == "application/json" else b"{}"
        except (aiohttp.ClientError, TimeoutError) as error:
            raise KubeError(f"The Kubernetes API did not answer: {str(error) or 'timed out'}") from None
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            await asyncio.sleep(int(response.headers.get("Retry-After", "1")))  # Then the caller tries again.
        if not response.ok:
            message = decode(content, Object).get("message")
            raise KubeError(message or f"{method} {path}: {response.reason}", response.status)
        return content

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if credentials := self._credentials():
            request.headers["Authorization"] = credentials
        request.server_hostname = self.configuration.tls_server_name
        return await send(request)

    def _credentials(self) -> str | None:
        """Cached, since asking the library costs as much as a request. It renews a token minutes before it expires."""
        if time.monotonic() > self._refresh_at:
            self._authorization = authorization(self.configuration)
            self._refresh_at = time.monotonic() + _CREDENTIALS_TTL_SECONDS
        return self._authorization

    def _ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.configuration.ssl_ca_cert)
        if self.configuration.cert_file:
            context.load_cert_chain(self.configuration.cert_file, self.configuration.key_file)
        if not self.configuration.verify_ssl:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context
