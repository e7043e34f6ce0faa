"""Reads a server's error, in the many ways that servers word one, and sorts it by what would cure it."""

import contextlib
import math
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.presets import Traits
from nexforge.providers.failures import Fault, ModelError, Refusal, ServerError

LONGEST_READ = 4000  # characters of an error
SMALLEST_CAP = 1000  # a lower number in a refusal is no reply cap
TRIES_FOR_A_BAD_REPLY = 3


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


NO_TOOLS = _any_of(
    "does not support tools",  # Ollama
    "requires --jinja",  # llama.cpp, with a 500
    "requires --enable-auto-tool-choice",  # vLLM
    "support tool use",  # OpenRouter
)
_NO_IMAGES = _any_of(
    "image input is not supported",  # llama.cpp, with a 500
    "missing data required for image input",  # Ollama, with a 500
)
_EMPTY_ACCOUNT_CODES = {
    *("insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "billing_not_active"),  # OpenAI
    *("Arrearage", "AllocationQuota.FreeTierOnly"),  # Qwen
    "exceeded_current_quota_error",  # Kimi
    "1113",  # GLM
    "1008",  # MiniMax
    "billing_error",  # Anthropic
}
_EMPTY_ACCOUNT = _any_of(
    "credit balance is too low",  # Anthropic
    "insufficient[ _](balance|credits)|余额不足",
    "used all available credits|(doesn't|does not) have any credits",  # xAI, with a 403 or a 429
    "credits are depleted|exceeded its monthly spending cap",  # Gemini
)
_BAD_KEY_CODES = {"invalid_api_key", "authentication_error", "invalid_authentication_error", "1004", "2049"}
_BAD_KEY = _any_of("API key not valid|pass a valid API key|API key expired", "Incorrect API key")  # with a 400
# The codes of an error inside a reply that say that the request itself is at fault.
_BAD_REQUEST_CODES = {"invalid_request_error", "invalid_prompt", "model_not_found", "not_found_error", "2013"}

_NUMBER = r"(\d[\d,]{2,12})"
_STATED_WINDOW = _any_of(
    rf"maximum (?:context|model|prompt) length (?:is|of) (?:only )?{_NUMBER}",  # DeepSeek, OpenAI, vLLM, xAI
    rf"range of input length should be \[1, ?{_NUMBER}\]",  # Qwen
    rf"context (?:size|length) \({_NUMBER} tokens\)",  # llama.cpp, SGLang
    rf"\"n_ctx\": ?{_NUMBER}",
    rf"too long: [\d,]+ tokens > {_NUMBER}",  # Anthropic
    rf"context limit: [\d, +]+> {_NUMBER}",
    rf"model token limit: {_NUMBER}",  # Kimi
    rf"maximum number of tokens allowed \(?{_NUMBER}",  # Gemini
    rf"too large for model with {_NUMBER} maximum context",  # Mistral
    rf"tokens? (?:count of [\d,]+ )?exceeds? the (?:configured )?limit of {_NUMBER}",  # OpenAI, GitHub Copilot
    rf"context length (?:of|is) only {_NUMBER}",  # LM Studio, vLLM
    rf"current length is [\d,]+ while limit is {_NUMBER}",  # Cerebras
)
_TOO_LONG = _any_of(
    "(context.length|context.window|token limit).exceeded",
    r"(exceed(s|ed)?|(greater|longer|larger) than) (the )?(available |max(imum)? |model's )*context",
    "context window exceeds limit",  # MiniMax
    "(prompt|input|conversation) (is )?too long|request_too_large",
    "prompt exceeds max length|(prompt|输入|上下文).{0,3}(超长|过长)",  # GLM
    "reduce the length of the messages",  # Groq
    "too.many.(input.|prompt.)?tokens",
    "length of (all |the )?messages is too long",  # Perplexity
    "input tokens exceed(s|ed)",
)
# One request is more than the account may send in a minute, so no wait helps.
_OVER_THE_RATE = re.compile(rf"request too large.*\(TPM\): limit {_NUMBER}", re.IGNORECASE)
_AFFORDABLE = re.compile(rf"can only afford {_NUMBER}")  # OpenRouter
_CAP = _any_of("max[ _]?(output|completion|new)?[ _]?tokens")
# Chinese has no space around a number, and a range may be written `1-8192`.
_FREE_NUMBER = re.compile(
    r"(?:(?<![\w.-])|(?<=\b[01]-))(\d{1,3}(?:,\d{3})+|\d{4,9}|\d{1,4}[kK])(?![\w-])( \(exclusive\))?", re.ASCII
)
_FILTER_CODES = {"content_filter", "content_policy_violation", "data_inspection_failed", "DataInspectionFailed", "1301"}
_FILTER = _any_of("Content Exists Risk", "flagged as potentially violating", "considered high risk")


def sorted_error(error: ServerError, traits: Traits) -> ModelError:
    message, codes, parameter = _parts_of(error.body)
    status = _status_inside_reply(codes) if error.status == 200 else error.status
    detail = f"HTTP {status}: {one_line(message, 600)}" if message.strip() else f"HTTP {status}"
    words = " ".join([message, parameter, *sorted(codes)])
    if traits.quota_is_rate_limit and "insufficient_quota" in codes:
        status, codes = 429, set()

    def failure(fault: Fault, wording: str, tokens: int = 0, is_lasting: bool = True) -> ModelError:
        return ModelError(fault, wording, refusal=Refusal(status, words, tokens, is_lasting))

    if status == 402 or codes & _EMPTY_ACCOUNT_CODES or _EMPTY_ACCOUNT.search(message):
        affordable = _number_in(_AFFORDABLE.search(message))
        return failure(Fault.MONEY, t("provider.account_empty", detail=detail), affordable, is_lasting=False)
    if codes & _FILTER_CODES or _FILTER.search(message):
        return failure(Fault.REFUSED, detail)
    if status in (401, 403) or codes & _BAD_KEY_CODES or _BAD_KEY.search(message):
        return failure(Fault.KEY, t("provider.key_refused", detail=detail))
    if limit := _number_in(_OVER_THE_RATE.search(message)):
        return failure(Fault.TOO_LONG, t("provider.too_long", detail=detail), limit, is_lasting=False)
    window = window_in(f"{message} {error.body[:LONGEST_READ].decode(errors='replace')}")
    if status != 429 and (window is not None or status == 413):
        return failure(Fault.TOO_LONG, t("provider.too_long", detail=detail), window or 0)
    if "tool_use_failed" in codes:  # the model wrote a call that its server could not read
        return ModelError(Fault.PASSING, detail, most_tries=TRIES_FOR_A_BAD_REPLY)
    cap = _cap_in(f"{message} {parameter}") if _CAP.search(words) else 0
    is_passing = status in (408, 429) or (status >= 500 and not (status == 500 and cap))  # a gateway may pass it on so
    if is_passing and not (NO_TOOLS.search(message) or _NO_IMAGES.search(message)):
        return ModelError(Fault.PASSING, detail, _seconds(error.retry_after))
    if cap:
        return failure(Fault.CAP_TOO_HIGH, t("provider.cap_too_high", detail=detail), cap)
    return failure(Fault.REJECTED, t("provider.not_found", detail=detail) if status == 404 else detail)


def window_in(refusal: str) -> int | None:
    """None if the refusal is about something else, and 0 if it says "too long" without the number."""
    return _number_in(_STATED_WINDOW.search(refusal)) or (0 if _TOO_LONG.search(refusal) else None)


def _number_in(match: re.Match[str] | None) -> int:
    return int(match[match.lastindex or 0].replace(",", "")) if match else 0


def _cap_in(message: str) -> int:
    """A refusal names the limit, and perhaps the higher figure that was sent."""
    return min(_numbers_in(message), default=0)


def round_numbers_in(words: str) -> list[int]:
    """Those that look like a limit, and not like an error's code or a year."""
    return [each for each in _numbers_in(words) if each % 500 == 0 or each % 512 in (0, 511)]


def _numbers_in(words: str) -> list[int]:
    numbers = []
    for typed, exclusive in _FREE_NUMBER.findall(words):
        digits = typed.lower().replace(",", "").replace("k", "000")
        numbers.append(int(digits) - bool(exclusive))
    return [number for number in numbers if number >= SMALLEST_CAP]


def _status_inside_reply(codes: set[str]) -> int:
    stated = [int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)]
    if stated:
        return min(stated)
    return 400 if codes & _BAD_REQUEST_CODES else 500


def _parts_of(body: bytes) -> tuple[str, set[str], str]:
    """The message, every code, and the parameter that is blamed."""
    error = _innermost_error(body)
    if not isinstance(error, dict):
        return str(error or body.decode(errors="replace"))[:LONGEST_READ], set(), ""
    message = str(error.get("message") or error.get("detail") or error.get("status_msg") or error)
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):  # OpenRouter's upstream
        message += f": {metadata['raw']}"
    codes = {str(error[name]) for name in ("code", "type", "status_code") if error.get(name)}
    # MiniMax ends its message with a code.
    return re.sub(r" \(\d{4}\)$", "", message[:LONGEST_READ]), codes, str(error.get("param") or "")


def _innermost_error(body: bytes) -> Any:
    try:
        parsed = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None
    if isinstance(parsed, list) and parsed:  # Gemini's
        parsed = parsed[0]
    return parsed.get("error") or parsed.get("base_resp") or parsed if isinstance(parsed, dict) else None


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    with contextlib.suppress(ValueError):
        seconds = float(retry_after)
        return max(seconds, 0) if math.isfinite(seconds) else 0
    with contextlib.suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return 0
