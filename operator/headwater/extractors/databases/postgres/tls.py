"""libpq's settings for TLS, which the driver and psql both get."""

import configparser
import contextlib
import os
from pathlib import Path

from headwater.extractors.databases.adapter import Address

_NO_PASSWORD = "!password,!md5,!scram-sha-256"


def tls_settings(address: Address) -> dict[str, str]:
    """By libpq's keywords. An sslmode that the user states counts as `insecure` does."""
    login, mode = address.login, _stated("sslmode")
    is_protected = not mode and login.needs_tls(address.host)
    if login.ca_file or (is_protected and _may_have_password(address)):
        mode = "verify-full"
    root = login.ca_file or _stated("sslrootcert")
    if mode == "verify-full" and not root and not _users_file("PGSSLROOTCERT", ".postgresql/root.crt"):
        root = login.authorities or "system"
    settings = {
        "sslmode": mode,
        "sslrootcert": root,
        "sslcert": login.cert_file or _stated("sslcert"),
        "sslkey": login.key_file or _stated("sslkey"),
        # Should libpq find a password in some other place, it must not use it.
        "require_auth": _NO_PASSWORD if is_protected and not mode else None,
    }
    return {keyword: value for keyword, value in settings.items() if value}


def _may_have_password(address: Address) -> bool:
    file = _users_file("PGPASSFILE", ".pgpass")
    return bool(address.password or os.environ.get("PGPASSWORD") or os.environ.get("PGSERVICE") or file)


def _users_file(variable: str, name: str) -> str | None:
    file = os.environ.get(variable) or os.path.expanduser(f"~/{name}")  # noqa: PTH111 - A pod may have no home.
    return file if os.access(file, os.R_OK) else None


def _stated(keyword: str) -> str | None:
    """From the user's service file, or else from libpq's variable."""
    services = configparser.ConfigParser(interpolation=None, strict=False)
    service = os.environ.get("PGSERVICE", "")
    if service and (file := _users_file("PGSERVICEFILE", ".pg_service.conf")):
        with contextlib.suppress(configparser.Error, OSError):  # libpq reads it too, and says what is wrong.
            services.read_file(map(str.strip, Path(file).read_text("utf-8", "replace").splitlines()))
    return services.get(service, keyword, fallback=None) or os.environ.get(f"PG{keyword.upper()}")
