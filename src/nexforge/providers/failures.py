"""Why a request failed, sorted by what would cure it."""

import enum

from msgspec import Struct


class Fault(enum.Enum):
    """A kind of failure, by what would cure it."""

    PASSING = enum.auto()  # waiting may cure it
    REJECTED = enum.auto()  # the same request would fail again
    REFUSED = enum.auto()  # by the model or its provider's filter, for what it says
    TOO_LONG = enum.auto()  # for the model's context window
    CAP_TOO_HIGH = enum.auto()  # the request allowed a longer reply than the server does
    KEY = enum.auto()
    MONEY = enum.auto()  # the account is empty, or the budget is spent


class Refusal(Struct, frozen=True):
    """What a server said, for mending the request."""

    status: int = 0
    words: str = ""  # with the parameter and the code that it named
    tokens: int = 0  # the window or the reply cap, as it stated that
    is_lasting: bool = True  # not so where the figure follows the account's tier or balance


class ModelError(Exception):
    """A request that failed."""

    def __init__(
        self, fault: Fault, cause: str, retry_after: float = 0, refusal: Refusal | None = None, most_tries: int = 0
    ) -> None:
        super().__init__(cause)
        self.fault, self.cause, self.retry_after = fault, cause, retry_after
        self.refusal = refusal or Refusal()
        self.most_tries = most_tries  # for a fault that may not pass, and whose every try is billed


class ServerError(Exception):
    """An error as a server sent it, not yet sorted. The status is 200 for one inside a reply."""

    def __init__(self, status: int, body: bytes, retry_after: str = "") -> None:
        super().__init__(status)
        self.status, self.body, self.retry_after = status, body, retry_after
