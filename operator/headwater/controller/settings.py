from dataclasses import dataclass


@dataclass(frozen=True)
class JobSettings:
    image: str
    """Headwater's own, for the steps before and after the migrations."""
    result_url: str
    """The server's address as pods see it."""
    postgres_image: str
    timeout_seconds: int


@dataclass(frozen=True)
class OperatorSettings:
    cluster: str
    namespaces: tuple[str, ...]
    """Without any, all."""
    resync_seconds: float
    sweep_hold_seconds: float
    jobs: JobSettings | None
