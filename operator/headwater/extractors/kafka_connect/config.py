"""A connector and its settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from headwater.extractors.sdk.java_regex import JavaRegex
from headwater.model.errors import InvalidInputError

# A comma inside {1,3} or [a,b], or after a backslash, is part of its expression.
_LIST_ITEM = re.compile(r"(?:\\.|\{[^}]*\}|\[[^\]]*\]|[^,])+")
_PLAIN_NAME = re.compile(r"\^?((?:[\w-]|\\?\.|\\\$)+)\$?")
_CONFIG_PROVIDER = re.compile(r"\$\{[^}]*:[^}]*\}")


@dataclass(frozen=True)
class Settings:
    """A connector's or a transform's configuration. A value that a config provider fills in is an error."""

    values: Mapping[str, str] = field(repr=False)

    def get(self, *keys: str, default: str = "") -> str:
        """The first of these keys that is set; the later ones are older names."""
        key = next((key for key in keys if self.values.get(key, "").strip()), None)
        if key and _CONFIG_PROVIDER.search(self.values[key]):
            raise InvalidInputError(f"its {key} is only filled in when it runs")
        return self.values[key].strip() if key else default

    def require(self, *keys: str) -> str:
        if not (value := self.get(*keys)):
            raise InvalidInputError(f"it has no {keys[0]}")
        return value

    def address(self, key: str) -> str:
        """The value as it is written, since a config provider may fill in just the password of an address."""
        return self.values.get(key, "")

    def get_list(self, *keys: str, default: str = "") -> list[str]:
        return [item.strip() for item in _LIST_ITEM.findall(self.get(*keys, default=default)) if item.strip()]

    def get_pairs(self, *keys: str) -> dict[str, str]:
        """A list such as `old:new, a:b`."""
        return {old.strip(): new.strip() for old, _, new in (pair.partition(":") for pair in self.get_list(*keys))}

    def is_true(self, key: str, *, default: bool = False) -> bool:
        return self.get(key, default=str(default)).lower() == "true"

    def under(self, prefix: str) -> "Settings":
        return Settings({key.removeprefix(prefix): self.values[key] for key in self.values if key.startswith(prefix)})

    def filter(self, subject: str) -> "RegexFilter":
        """The filter that SUBJECT.include.list and SUBJECT.exclude.list make."""
        include = self.get_list(f"{subject}.include.list", f"{subject}.whitelist")
        return RegexFilter(include, self.get_list(f"{subject}.exclude.list", f"{subject}.blacklist"), ignores_case=True)


@dataclass(frozen=True)
class RegexFilter:
    """Include and exclude lists of regular expressions, each of which must match a whole name."""

    include: list[str]
    exclude: list[str] = field(default_factory=list)
    ignores_case: bool = False

    def __call__(self, name: str) -> bool:
        def matches(patterns: list[str]) -> bool:
            return any(JavaRegex(pattern, ignores_case=self.ignores_case).matches(name) for pattern in patterns)

        return (not self.include or matches(self.include)) and not matches(self.exclude)

    @property
    def names(self) -> list[str]:
        """The included patterns that are plain names. People write shop.orders, and mean a dot by the dot."""
        return [found[1].replace("\\", "") for pattern in self.include if (found := _PLAIN_NAME.fullmatch(pattern))]

    @property
    def is_plain(self) -> bool:
        return bool(self.include) and len(self.names) == len(self.include)


@dataclass(frozen=True)
class Connector:
    name: str
    settings: Settings
    state: str | None = None
    direction: str | None = None
    """source or sink, where the worker says so."""
    active_topics: tuple[str, ...] = ()
    """The topics that it has used, if the worker tracks them."""

    @property
    def full_class(self) -> str:
        written = self.settings.values.get("connector.class", "").strip()
        return written if re.fullmatch(r"[\w.$]+", written) else "unknown"

    @property
    def short_class(self) -> str:
        """A worker also takes the class without its package, and without the word Connector."""
        return self.full_class.rpartition(".")[2].removesuffix("Connector").lower()
