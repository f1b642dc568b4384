"""Lists a bucket and reads ranges of its objects."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, SSLError

from headwater.extractors.sdk.credentials import Credentials
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.uri import is_loopback

_CAUSES = {
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "NoSuchBucket": "there is no such bucket",
}
_OBJECT_ERRORS = ("AccessDenied", "NoSuchKey", "InvalidObjectState", "InvalidRange", "PreconditionFailed")


class DeniedError(UnavailableError):
    """One prefix or object cannot be read. The rest of the bucket may well be readable."""


class StoredFile(NamedTuple):
    key: str
    size: int
    modified: str


class Bucket:
    def __init__(
        self, name: str, endpoint_url: str | None, region: str | None, credentials: Credentials, timeout: float
    ) -> None:
        self.name, self._credentials = name, credentials
        self.bytes_read = 0
        session = botocore.session.get_session()
        # Parsing each key's time would take longer than all the rest, and as text they sort just as well.
        session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
        config = Config(connect_timeout=min(timeout, 10), read_timeout=timeout, retries={"mode": "standard"})
        # At each request, since the environment names endpoints too, and that of STS gets a web identity's token.
        session.register("before-send", lambda request, **_: credentials.check_url(request.url))

        def connect() -> Any:
            bundle = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
            authorities = credentials.ca_file or bundle or (credentials.verifies and credentials.authorities)
            return aws.client(
                "s3",
                endpoint_url=endpoint_url,
                region_name=region,
                aws_access_key_id=credentials.username,
                aws_secret_access_key=credentials.password,
                verify=authorities,
                config=config,
            )

        try:
            aws = boto3.Session(botocore_session=session)
            self._client = connect()
            endpoint = urlsplit(self._client.meta.endpoint_url)
            if endpoint.scheme == "http" and is_loopback(endpoint.hostname or ""):
                session.set_default_client_config(Config(proxies={}))  # HTTP_PROXY would take it off the machine.
                self._client = connect()
        except (BotoCoreError, ValueError) as error:
            raise UsageError(f"Cannot set up the S3 client: {credentials.masked(str(error))}") from None

    def files(self, prefix: str, after: str = "") -> Iterator[StoredFile]:
        """The objects under the prefix, in the order of their keys."""
        with self._translate_errors("s3:ListBucket"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=prefix, **({"StartAfter": after} if after else {})):
                for entry in page.get("Contents", ()):
                    yield StoredFile(entry["Key"], entry["Size"], entry["LastModified"])

    def read(self, key: str, start: int, end: int) -> bytes:
        with self._translate_errors("s3:GetObject"):
            response = self._client.get_object(Bucket=self.name, Key=key, Range=f"bytes={start}-{end - 1}")
            content: bytes = response["Body"].read()
        self.bytes_read += len(content)
        return content

    @contextlib.contextmanager
    def _translate_errors(self, permission: str) -> Iterator[None]:
        start = f"Cannot read the bucket {self.name}"
        try:
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code", "")
            cause = _CAUSES.get(code, f"S3 answered {code}")
            if code in _OBJECT_ERRORS:
                raise DeniedError(f"it needs {permission}" if code == "AccessDenied" else cause) from None
            raise UnavailableError(f"{start}: {cause}.") from None
        except NoCredentialsError:
            advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            raise UnavailableError(f"{start}: no credentials; {advice}.") from None
        except SSLError as error:
            cause = self._credentials.with_tls_advice(self._credentials.masked(str(error.kwargs["error"])))
            raise UnavailableError(f"{start}: {cause}") from None
        except BotoCoreError as error:
            raise UnavailableError(f"{start}: {self._credentials.masked(str(error).partition('?')[0])}") from None


class RangeReader(io.RawIOBase):
    """A file of which only the bytes that are read are fetched."""

    def __init__(self, bucket: Bucket, file: StoredFile) -> None:
        self._bucket, self._file, self._position = bucket, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._file.size)
        content = self._bucket.read(self._file.key, self._position, end) if end > self._position else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
