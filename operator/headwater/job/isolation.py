"""The steps that find out whether the pod's NetworkPolicy is enforced. They try two ports of Headwater's server.

At first the policy allows the probe port and forbids the result port. When the step `probe` has seen that, the operator
swaps the two, and the step `isolation` waits to see that too. A port that does not answer proves nothing by itself. But
here each has answered this very pod, and was silent only while the policy forbade it and the other one answered.
"""

import socket
import time
from urllib.parse import urlsplit

from headwater.job.contract import JobTask, NotEnforcedError, port_of
from headwater.model.errors import UnavailableError

_CONNECT_SECONDS = 1.5
"""Long enough for a lost packet to be sent again."""
_GRACE_SECONDS = 20
"""Some networks apply a policy only after the pod has started."""
_WAIT_SECONDS = 60
_PAUSE_SECONDS = 0.3
_ROUNDS = 2


def before_swap(task: JobTask) -> None:
    assert task.probe_port
    await_policy(str(urlsplit(task.result_url).hostname), allowed=task.probe_port, forbidden=port_of(task.result_url))


def after_swap(task: JobTask) -> None:
    assert task.probe_port
    await_policy(str(urlsplit(task.result_url).hostname), allowed=port_of(task.result_url), forbidden=task.probe_port)


def await_policy(
    host: str, *, allowed: int, forbidden: int, grace: float = _GRACE_SECONDS, wait: float = _WAIT_SECONDS
) -> None:
    """Return once one port has stayed silent between answers of the other. A policy may drop or refuse alike."""
    deadline = time.monotonic() + wait
    both_open_since, rounds = None, 0
    while rounds < _ROUNDS:
        addresses = _resolve(host)
        if not _answers(addresses, allowed):
            both_open_since, rounds = None, 0
        elif _answers(addresses, forbidden):
            both_open_since, rounds = both_open_since or time.monotonic(), 0
        else:
            both_open_since, rounds = None, rounds + 1 if _answers(addresses, allowed) else 0

        if both_open_since and time.monotonic() - both_open_since >= grace:
            raise NotEnforcedError(f"the pod reached {host}:{forbidden}, which its NetworkPolicy forbids")
        if not (rounds or both_open_since) and time.monotonic() >= deadline:
            fault = f"{host}:{allowed} does not answer" if addresses else f"DNS does not know {host}"
            raise UnavailableError(
                f"cannot tell whether the pod's NetworkPolicy is enforced, because {fault}; Headwater must be running, "
                f"and no other policy or firewall may keep Jobs from its ports {allowed} and {forbidden}"
            )
        time.sleep(_PAUSE_SECONDS)
    print(f"{host}:{allowed} answers, and {host}:{forbidden} does not")


def _resolve(host: str) -> set[str]:
    """Apart from connecting, so that a failure of DNS is never taken for a forbidden port."""
    try:
        return {str(address[0]) for *_, address in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    except socket.gaierror:
        return set()


def _answers(addresses: set[str], port: int) -> bool:
    """On any address, since a network may enforce policies for IPv4 and not for IPv6."""
    for address in addresses:
        try:
            socket.create_connection((address, port), _CONNECT_SECONDS).close()
        except OSError:
            continue
        return True
    return False
