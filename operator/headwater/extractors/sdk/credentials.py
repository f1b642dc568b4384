"""A scan's credentials, which come from the environment and never from an option."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headwater.model.errors import UsageError
from headwater.model.redaction import redact

SECRET_KEYS = {
    "username": "username",
    "password": "password",
    "token": "bearerToken",
    "ca_file": "ca.crt",
    "cert_file": "tls.crt",
    "key_file": "tls.key",
}
"""The key in a Source's Secret for each field of Credentials."""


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
        """The text without these credentials. A server's or a driver's error may repeat what it was sent."""
        for secret in filter(None, (self.password, self.token)):
            text = text.replace(secret, "***")
        return redact(" ".join(text.split()))


@dataclass(frozen=True)
class CredentialSet:
    """The credentials that an extractor takes for one system, and where they come from."""

    fields: tuple[str, ...] = tuple(SECRET_KEYS)
    variable_prefix: str = "HEADWATER_SCAN_"
    key_prefix: str = ""
    fallbacks: Mapping[str, str] = field(default_factory=dict)
    """For a field, the variable of the system's own client, such as PGUSER. It counts when ours is not set."""
    client_prefixes: tuple[str, ...] = ()
    """How the variables of the system's own client begin, such as PG. A Secret's keys that begin so are passed on."""

    def variable(self, name: str) -> str:
        return self.variable_prefix + name.upper()

    def secret_key(self, name: str) -> str:
        return self.key_prefix + SECRET_KEYS[name]

    def read(self) -> Credentials:
        values = {name: os.environ.get(self.variable(name)) or None for name in self.fields}
        values |= {name: os.environ.get(variable) for name, variable in self.fallbacks.items() if not values[name]}
        for name, value in values.items():
            if value and name.endswith("_file") and not Path(value).is_file():
                raise UsageError(f"{self.variable(name)} names no file.")
        return Credentials(**values)


LOGIN = ("username", "password")
CERTIFICATES = ("ca_file", "cert_file", "key_file")

HTTP_CREDENTIALS = CredentialSet()
USER_CODE_CREDENTIALS = CredentialSet(LOGIN, client_prefixes=("AWS_", "PG", "MYSQL_", "SQLCMD"))
"""For an extractor that runs the user's code, which may connect to its own systems when it is imported."""
