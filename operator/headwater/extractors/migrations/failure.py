from headwater.model.credentials import redact
from headwater.model.errors import InvalidInputError


class MigrationError(InvalidInputError):
    """The migrations cannot be put in order, or the database refused one."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        self.message = redact(message)
        self.file = file
        self.line = line
        place = f"{file}:{line}" if line else file
        super().__init__(f"{place}: {self.message}" if place else self.message)
