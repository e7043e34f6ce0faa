"""Why a request failed, sorted by what would cure it."""

import contextlib
import enum
import math
import re
import time
from email.utils import parsedate_to_datetime

import msgspec

from nexforge.providers.window import window_in
from nexforge.text import one_line
from nexforge.wording import t

_EMPTY_ACCOUNT_CODES = {"insufficient_quota", "Arrearage"}
# Ollama; llama.cpp, with a 500; vLLM; OpenRouter.
NO_TOOLS = re.compile("does not support tools|requires --jinja|requires --enable-auto-tool-choice|support tool use")


class Fault(enum.Enum):
    """A kind of failure, by what would cure it."""

    PASSING = enum.auto()  # waiting may cure it
    REJECTED = enum.auto()  # the same request would fail again
    TOO_LONG = enum.auto()  # for the model's context window
    KEY = enum.auto()
    MONEY = enum.auto()  # the account is empty, or the budget is spent


class ModelError(Exception):
    """A request that failed."""

    def __init__(self, fault: Fault, cause: str, retry_after: float = 0, window: int = 0) -> None:
        super().__init__(cause)
        self.fault, self.cause, self.retry_after = fault, cause, retry_after
        self.window = window  # as the server stated it


def error_from_response(status: int, body: bytes, retry_after: str = "") -> ModelError:
    message, code = _message_and_code(body)
    if status == 200:  # an error inside a stream: its code is the only status there is
        status = int(code) if code.isdecimal() and 400 <= int(code) < 600 else 500
    detail = f"HTTP {status}: {one_line(message, 600)}" if message.strip() else f"HTTP {status}"
    if status == 402 or code in _EMPTY_ACCOUNT_CODES or "credit balance is too low" in message:
        return ModelError(Fault.MONEY, t("provider.account_empty", detail=detail))
    if status in (401, 403):
        return ModelError(Fault.KEY, t("provider.key_refused", detail=detail))
    if status != 429 and (window := window_in(f"{message[:4000]} {body[:4000].decode(errors='replace')}")) is not None:
        return ModelError(Fault.TOO_LONG, t("provider.too_long", detail=detail), window=window)
    if (status in (408, 429) or status >= 500) and not NO_TOOLS.search(message):
        return ModelError(Fault.PASSING, detail, _seconds(retry_after))
    return ModelError(Fault.REJECTED, t("provider.not_found", detail=detail) if status == 404 else detail)


def _message_and_code(body: bytes) -> tuple[str, str]:
    try:
        parsed = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        parsed = None
    error = parsed.get("error", parsed) if isinstance(parsed, dict) else None
    if isinstance(error, dict):
        return str(error.get("message") or error.get("detail") or error), str(error.get("code") or error.get("type"))
    return str(error or body.decode(errors="replace")), ""


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    with contextlib.suppress(ValueError):
        seconds = float(retry_after)
        return max(seconds, 0) if math.isfinite(seconds) else 0
    with contextlib.suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return 0
