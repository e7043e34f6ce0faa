"""A model's context window: declared, learned from the server, or taken from a table."""

import contextlib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nexforge.base.storage import read_or_empty, write_json
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.known_models import window_of

ASSUMED_TOKENS = 1_000_000
SMALL_TOKENS = 16_384

Source = Literal["declared", "learned", "built_in", "assumed"]


class _LearnedWindow(Struct, frozen=True):
    tokens: int
    is_limit: bool  # from a refusal. Otherwise a prompt of this size passed
    declared: int  # at the time. A user who declares another figure has changed the server


class _LearnedWindows(Struct):
    version: Literal[1] = 1
    models: dict[str, _LearnedWindow] = {}


class Window:
    """The size of one model's context, and where that figure comes from."""

    def __init__(self, home: Path, endpoint: Endpoint) -> None:
        self._file, self._declared = home / "windows.json", endpoint.declared_window
        self._name = endpoint.name
        self._built_in = 0 if self._declared else window_of(endpoint, home)
        learned = read_or_empty(self._file, _LearnedWindows).models.get(self._name)
        self._learned = learned if learned and learned.declared == self._declared else None
        self._largest_passed = 0

    @property
    def tokens(self) -> int:
        return self._known[0]

    @property
    def source(self) -> Source:
        return self._known[1]

    @property
    def is_small(self) -> bool:
        return self.tokens <= SMALL_TOKENS

    def note_passed(self, prompt_tokens: int) -> None:
        self._largest_passed = max(self._largest_passed, prompt_tokens)
        if prompt_tokens > self.tokens and self.source != "declared":
            self._learn(prompt_tokens, is_limit=bool(self._learned and self._learned.is_limit))

    def note_stated(self, tokens: int) -> None:
        if tokens and tokens != self.tokens:
            self._learn(tokens, is_limit=True)

    def note_refused(self, stated: int, estimated_tokens: int, is_lasting: bool) -> None:
        """Without a stated figure the window is at most the request, which is only estimated."""
        tokens = stated or max(min(estimated_tokens, self.tokens), self._largest_passed)
        if is_lasting:
            self._learn(tokens, is_limit=True)
        else:
            self._learned = _LearnedWindow(tokens, True, self._declared)

    @property
    def _known(self) -> tuple[int, Source]:
        learned = self._learned
        if learned and (not self._declared or (learned.is_limit and learned.tokens < self._declared)):
            return learned.tokens, "learned"
        if self._declared:
            return self._declared, "declared"
        return (self._built_in, "built_in") if self._built_in else (ASSUMED_TOKENS, "assumed")

    def _learn(self, tokens: int, is_limit: bool) -> None:
        self._learned = _LearnedWindow(tokens, is_limit, self._declared)
        stored = read_or_empty(self._file, _LearnedWindows)
        stored.models[self._name] = self._learned
        with contextlib.suppress(OSError):  # it holds for this run, and is learned again in the next
            write_json(self._file, stored)
