"""Money, sizes, times and counts: in words, and read from what the user types."""

import math
import re
import unicodedata
from datetime import datetime

from msgspec import Struct

from nexforge.base.context_policy import HIGHEST_THRESHOLD, LOWEST_THRESHOLD, threshold_in
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.events import (
    TOKENS_PER_DOLLAR,
    Archived,
    GoalResult,
    OffPeakWait,
    Proof,
    ProofProgress,
    Usage,
)

SHELL_COMMAND, APP_COMMAND = "nf goal", "/goal"  # how advice names a goal command
SHORT_ID_CHARACTERS = 8
MAX_COUNT = 1_000_000
MAX_JOBS = 256
MAX_SECONDS = 365 * 86_400
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


PROGRESS_BAR_WIDTH = 20


class Meter(Struct):
    """A running total of tokens and cost."""

    cost_usd: float = 0.0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    unpriced: bool = False

    def add(self, usage: Usage) -> None:
        self.cost_usd += usage.cost_usd or 0
        self.prompt_tokens += usage.prompt_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.estimated |= usage.estimated
        self.unpriced |= usage.cost_usd is None

    @property
    def cost(self) -> str:
        if self.unpriced:
            return f"{dollars(self.cost_usd)}+?" if self.cost_usd else "$?"
        return f"≈{dollars(self.cost_usd)}" if self.estimated else dollars(self.cost_usd)

    @property
    def cache_share(self) -> str:
        return f"{self.cached_tokens / self.prompt_tokens:.0%}" if self.prompt_tokens else "–"


def token_limit(budget_usd: float) -> int:
    return round(budget_usd * TOKENS_PER_DOLLAR)


def cost_of_goal(result: GoalResult) -> str:
    return Meter(result.cost_usd, unpriced=bool(result.unpriced_tokens)).cost


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def size(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def short_id(goal_id: str) -> str:
    return goal_id[:SHORT_ID_CHARACTERS]


def round_title(number: int, max_rounds: int) -> str:
    return t("goal.round", round=number, max=max_rounds or "∞")


def parse_count(typed: str) -> int:
    if not typed.strip().isdecimal() or len(typed) > 20 or int(typed) > MAX_COUNT:
        raise UserError(t("cli.not_a_count", text=typed[:40], limit=f"{MAX_COUNT:,}"))
    return int(typed)


def checked_jobs(jobs: int | None) -> int | None:
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise UserError(t("batch.bad_jobs", limit=MAX_JOBS))
    return jobs


def parse_threshold(typed: str) -> int:
    if not (threshold := threshold_in(_as_ascii(typed).removesuffix("%").strip())):
        raise UserError(t("cli.not_a_threshold", text=typed[:40], low=LOWEST_THRESHOLD, high=HIGHEST_THRESHOLD))
    return threshold


def parse_dollars(typed: str) -> float:
    """A comma is refused, since 1,500 is one and a half in much of the world."""
    number = re.fullmatch(r"\$?\s*(\d{1,7}(?:\.\d{0,9})?|\.\d{1,9})\s*(?:\$|usd)?", _as_ascii(typed))
    if not number or float(number[1]) > MAX_COUNT:
        raise UserError(t("cli.not_dollars", text=typed[:40], limit=f"{MAX_COUNT:,}"))
    return float(number[1])


def parse_duration(typed: str) -> float:
    """Seconds. A bare number is refused, since it could mean minutes or hours; 0 is no limit."""
    text, part = _as_ascii(typed), r"(\d{1,9}(?:\.\d{1,9})?) ?(d|h|m|s)(?:in|r|ec)? ?"
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text[:40]))
    if not re.fullmatch(f"0|(?:{part}){{1,4}}", text) or len(text) > 40 or seconds > MAX_SECONDS:
        raise UserError(t("cli.not_a_duration", text=typed[:40]))
    return seconds


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = {"h": minutes // 60, "m": minutes % 60, "s": rest}
    return " ".join(f"{count}{unit}" for unit, count in parts.items() if count) or f"{seconds:.1g}s"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def countdown_line(seconds: float, is_retry: bool) -> str:
    left = math.ceil(seconds)
    return t("activity.retry", seconds=left) if is_retry else t("activity.off_peak", left=clock(left))


def off_peak_line(wait: OffPeakWait) -> str:
    until = datetime.fromisoformat(wait.until).astimezone()
    return t("goal.off_peak", until=f"{until:%H:%M}", left=duration(max(wait.seconds // 60, 1) * 60))


def _as_ascii(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()


def ending_title(status: str, proof: Proof) -> str:
    if status != "achieved":
        return t(f"status.{status}")
    if proof in ("guarded", "none"):
        return t("result.title_unproved", verdict=verdict_phrase("guarded"))
    return t("result.title_proved", verdict=verdict_phrase(proof))


def verdict_phrase(proof: Proof) -> str:
    """The same on every screen and page."""
    return t(f"proof.is_{proof}")


def proof_progress_line(progress: ProofProgress) -> str:
    filled = PROGRESS_BAR_WIDTH * progress.done // max(progress.lines, 1)
    bar = "█" * filled + "░" * (PROGRESS_BAR_WIDTH - filled)
    line = f"{bar} {t('proof.progress', done=f'{progress.done:,}', lines=f'{progress.lines:,}')}"
    if progress.done and progress.seconds_left:
        line += f" · {t('proof.time_left', time=duration(progress.seconds_left))}"
    return line


def spoken_result(result: GoalResult) -> str:
    return f"{ending_title(result.status, result.proof)}. {result.reason}"


def describe_archives(archives: list[Archived]) -> str:
    width = max((len(archive.name) for archive in archives), default=0)
    rows = (
        t("archive.row", name=each.name.ljust(width), rounds=each.rounds, size=size(each.bytes)) for each in archives
    )
    return "\n".join(rows) or t("archive.none")


def cleaning_question(archives: list[Archived], keep: int) -> str:
    to_remove = archives[keep:]
    return t("archive.confirm", count=len(to_remove), size=size(sum(each.bytes for each in to_remove)), keep=keep)
