"""A scan's credentials, which come from the environment and never from a flag."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from headwater.model.errors import UsageError
from headwater.model.redaction import redact

SCAN = "HEADWATER_SCAN"
REGISTRY = "HEADWATER_REGISTRY"


@dataclass(frozen=True)
class Credentials:
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @property
    def has_certificates(self) -> bool:
        return bool(self.ca_file or self.cert_file)

    def tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except ssl.SSLError as error:
            raise UsageError(f"Cannot load the certificates, which must be PEM and not encrypted: {error}") from None
        return context

    def masked(self, text: str) -> str:
        """For what a server or a driver says, which may repeat what it was sent."""
        for secret in filter(None, (self.password, self.token)):
            text = text.replace(secret, "***")
        return redact(" ".join(text.split()))


def login_from_environment(prefix: str = SCAN) -> Credentials:
    values = {name: os.environ.get(f"{prefix}_{name.upper()}") or None for name in Credentials.__dataclass_fields__}
    for name, value in values.items():
        if value and name.endswith("_file") and not Path(value).is_file():
            raise UsageError(f"{prefix}_{name.upper()} names no file.")
    return Credentials(**values)
