"""What a request says about the provider's cache: OpenAI's key, and how long Claude is to keep a prefix."""

import hashlib

from nexforge.events import Role
from nexforge.providers.messages import Request, UserMessage, characters_in

SHORT_SECONDS, LONG_SECONDS = 300, 3600
# As multiples of the price of plain input.
READ_PRICE, SHORT_WRITE_PRICE, LONG_WRITE_PRICE = 0.1, 1.25, 2
# Before any pause is seen. A director waits for the plan's approval and then for a whole round.
_FIRST_CHANCE: dict[Role, float] = {"director": 0.7}


def cache_key_of(request: Request) -> str:
    """The same for all of a conversation, also after a new start."""
    first = request.messages[0].text if request.messages else ""
    return hashlib.sha256(f"{request.system}\0{first}".encode(errors="replace")).hexdigest()[:32]


class CacheLife:
    """Chooses between Claude's cache of five minutes and that of an hour, by what each is likely to cost.

    The hour makes what a turn adds dearer. It saves writing the whole prefix again after a longer pause.
    """

    def __init__(self, role: Role) -> None:
        self._chance = _FIRST_CHANCE.get(role, 0)  # that the next pause is one that only the hour outlasts
        self._last_time: float | None = None
        self._last_size = self._size_before_turn = 0

    def is_long_for(self, request: Request, now: float) -> bool:
        size = len(request.system) + sum(map(characters_in, request.messages))
        size += sum(len(tool.description) + len(str(tool.parameters)) for tool in request.tools)
        begins_turn = size != self._last_size and any(isinstance(last, UserMessage) for last in request.messages[-1:])
        pause = 0 if self._last_time is None else now - self._last_time
        if self._last_time is not None and (begins_turn or pause > SHORT_SECONDS):
            self._chance = (self._chance + (SHORT_SECONDS < pause <= LONG_SECONDS)) / 2
        if size < self._last_size:  # a fresh context
            self._size_before_turn = 0
        elif begins_turn:
            self._size_before_turn = self._last_size
        self._last_time, self._last_size = now, size
        extra = (LONG_WRITE_PRICE - SHORT_WRITE_PRICE) * (size - self._size_before_turn)
        saved = (SHORT_WRITE_PRICE - READ_PRICE) * size
        return self._chance * saved > extra
