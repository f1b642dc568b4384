import contextlib
from collections.abc import Iterator

from headwater.model.errors import UnavailableError


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the import of a module that stands on an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"This needs the module {error.name}, which is not installed; run: pip install 'headwater[{extra}]'"
        ) from None
