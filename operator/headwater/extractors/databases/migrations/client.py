"""What running migrations needs to know of an engine's command-line client. Each engine's folder has its client.py."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from headwater.extractors.databases.adapter import Address, engine_module
from headwater.extractors.databases.migrations.script import Step


@dataclass(frozen=True)
class ClientInput:
    """What the client is given for one step."""

    text: str
    added_lines: tuple[int, ...] = ()
    """The lines of the text that the user's file does not have."""


class Client(ABC):
    programs: tuple[str, ...]
    """The names of its executable, in order of preference."""
    folders: tuple[str, ...] = ()
    """Where it may be installed, outside the PATH."""
    address_variables: Mapping[str, str]
    """Its usual environment variables for an address, in which `{host}` and the like stand for the fields."""
    password_variable: str
    error_lines: str
    """A pattern for grep -E. The other lines of the output may quote the SQL, and are never shown."""
    advice: Mapping[str, str] = {}
    """For the pattern of an error that means that the proxy lacks what production has, what to set.

    `{name}` stands for the first group that matched.
    """

    def variables(self, address: Address) -> dict[str, str]:
        return {name: value.format_map(vars(address)) for name, value in self.address_variables.items()}

    def tls_variables(self, address: Address) -> dict[str, str]:
        """For a client that takes from its environment how to verify the server."""
        return {}

    @abstractmethod
    def shell(self, address: Address) -> str:
        """Defines `apply FILE TRANSACTION`, which runs $client on $database and leaves its errors in ./output."""

    @abstractmethod
    def prepare(self, step: Step) -> ClientInput:
        """The step as the client must get it, to run it as a migration tool would.

        It ends in such a way that another can follow. `step.first_line` is its place in all that the client gets.
        """

    @abstractmethod
    def parse_error(self, exit_code: int, output: str) -> tuple[str, int] | None:
        """The message and the line, or 0 for none. None if the SQL is not at fault."""


def load_client(engine: str) -> Client:
    client: Client = engine_module(engine, "client").CLIENTS[engine]
    return client
