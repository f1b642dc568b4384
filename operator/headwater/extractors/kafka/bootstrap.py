"""Asks a bootstrap server which brokers it advertises, and connects to none of them.

librdkafka cannot do that: it logs in to the brokers as soon as it learns of them, and Python has no hook to stop it.
"""

import base64
import hashlib
import hmac
import io
import secrets
import socket
import struct

from headwater.extractors.kafka.spec import KafkaOptions
from headwater.extractors.sdk.credentials import Credentials
from headwater.model.errors import UnavailableError

# Each request's key and version. Brokers know these since Kafka 1.0.
_METADATA, _SASL_HANDSHAKE, _SASL_AUTHENTICATE = (3, 4), (17, 1), (36, 0)
_NO_TOPICS = struct.pack(">i?", 0, False)
_MAX_ANSWER_BYTES = 1 << 24
_DEFAULT_PORT = "9092"


def split_brokers(brokers: str) -> list[tuple[str, str]]:
    """The host and port of each entry, as librdkafka reads the list."""
    found = []
    for entry in brokers.replace(",", " ").split():
        address = entry.rpartition("://")[2].partition("/")[0]
        has_port = address.count(":") == 1 or "]:" in address
        host, _, port = address.rpartition(":") if has_port else (address, "", _DEFAULT_PORT)
        found.append((host.strip("[]") or "localhost", port))
    return found


def advertised_hosts(brokers: str, credentials: Credentials, options: KafkaOptions) -> list[str]:
    """Logs in without TLS, to the first of the brokers that answers."""
    cause = "no address is given"
    for host, port in split_brokers(brokers):
        try:
            with socket.create_connection((host, int(port)), options.timeout) as connection:
                _log_in(connection, options.sasl_mechanism, credentials.username or "", credentials.password or "")
                return _hosts(_ask(connection, _METADATA, _NO_TOPICS))
        except (EOFError, ConnectionResetError, struct.error):
            cause = "the listener does not speak SASL without TLS; does it use TLS, or want no user name?"
        except (OSError, ValueError, KeyError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or str(error)
    raise UnavailableError(f"Cannot read Kafka at {brokers}: {credentials.masked(cause)}")


def _hosts(metadata: io.BytesIO) -> list[str]:
    _number(metadata, ">i")  # The throttle time.
    hosts = []
    for _ in range(_number(metadata, ">i")):
        _node, host, _port, _rack = _number(metadata, ">i"), _text(metadata), _number(metadata, ">i"), _text(metadata)
        hosts.append(host)
    return hosts


def _log_in(connection: socket.socket, mechanism: str, user: str, password: str) -> None:
    def exchange(message: str) -> str:
        answer = _ask(connection, _SASL_AUTHENTICATE, _sized(">i", message.encode()))
        code, reason = _number(answer, ">h"), _text(answer)
        if code:
            raise PermissionError(reason or f"the login failed with the error {code}")
        return _text(answer, ">i")

    offer = _ask(connection, _SASL_HANDSHAKE, _sized(">h", mechanism.encode()))
    if _number(offer, ">h"):
        offered = ", ".join(_text(offer) for _ in range(_number(offer, ">i")))
        raise PermissionError(f"the listener does not take the SASL mechanism {mechanism}; it has {offered or 'none'}")
    if mechanism == "PLAIN":
        exchange(f"\0{user}\0{password}")
        return

    # SCRAM, as in RFC 5802. The server is on this machine, so its own proof is not checked.
    digest = mechanism.removeprefix("SCRAM-").replace("-", "").lower()
    first = f"n={user.replace('=', '=3D').replace(',', '=2C')},r={secrets.token_hex(16)}"
    challenge = exchange(f"n,,{first}")
    given = dict(part.split("=", 1) for part in challenge.split(","))
    salted = hashlib.pbkdf2_hmac(digest, password.encode(), base64.b64decode(given["s"]), int(given["i"]))
    key, final = hmac.digest(salted, b"Client Key", digest), f"c=biws,r={given['r']}"
    signature = hmac.digest(hashlib.new(digest, key).digest(), f"{first},{challenge},{final}".encode(), digest)
    proof = bytes(left ^ right for left, right in zip(key, signature, strict=True))
    exchange(f"{final},p={base64.b64encode(proof).decode()}")


def _ask(connection: socket.socket, request: tuple[int, int], body: bytes) -> io.BytesIO:
    header = struct.pack(">hhi", *request, 0) + _sized(">h", b"headwater")
    connection.sendall(_sized(">i", header + body))
    with connection.makefile("rb") as stream:
        size, _correlation = struct.unpack(">ii", stream.read(8))
        if not 4 <= size <= _MAX_ANSWER_BYTES or len(answer := stream.read(size - 4)) < size - 4:
            raise EOFError
    return io.BytesIO(answer)


def _sized(length: str, content: bytes) -> bytes:
    return struct.pack(length, len(content)) + content


def _number(answer: io.BytesIO, format: str) -> int:
    return int(struct.unpack(format, answer.read(struct.calcsize(format)))[0])


def _text(answer: io.BytesIO, length: str = ">h") -> str:
    """Empty for null, whose length is -1."""
    return answer.read(max(_number(answer, length), 0)).decode(errors="replace")
