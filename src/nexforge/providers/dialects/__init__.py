"""The wire formats. A dialect is one module of this package, with the four names that `Dialect` lists."""

import importlib
from collections.abc import Collection
from typing import Any, Protocol, cast

from msgspec import Struct

from nexforge.config.presets import DialectName
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.messages import Request
from nexforge.providers.reply_builder import ReplyBuilder

Body = dict[str, Any]


class Options(Struct, frozen=True):
    """What shapes a request besides the conversation."""

    thinking: str  # `off`, `low`, `high` or `max`
    reply_cap: int  # 0 leaves it to the server
    refused: Collection[str]  # what `refused_part` has named so far
    has_long_cache: bool = False  # for Claude

    @property
    def cache_control(self) -> dict[str, str]:
        is_long = self.has_long_cache and "ttl" not in self.refused
        return {"type": "ephemeral", "ttl": "1h"} if is_long else {"type": "ephemeral"}


class Dialect(Protocol):
    """What a dialect's module offers."""

    @property
    def PATH(self) -> str: ...

    @property
    def Builder(self) -> type[ReplyBuilder]: ...

    def body(self, request: Request, endpoint: Endpoint, options: Options) -> Body: ...

    def refused_part(self, words: str, sent: Body) -> str:
        """The optional part of the body that a refusal in these words blames, or nothing."""


def dialect_named(name: DialectName) -> Dialect:
    """Only the one in use is loaded."""
    return cast(Dialect, importlib.import_module(f"{__name__}.{name}"))


def field_named_in(words: str, fields: Collection[str]) -> str:
    """The first that the words name whole: `reasoning` is not named by `reasoning_content`."""
    named = "".join(
        letter if (letter.isalnum() and letter.isascii()) or letter == "_" else " " for letter in words.lower()
    )
    return next((word for word in named.split() if word in fields), "")
