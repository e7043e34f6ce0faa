"""Numbers and results as both faces word them."""

import math
import re
import unicodedata
from datetime import datetime

from msgspec import Struct

from nexforge.base.context_policy import HIGHEST_THRESHOLD, LOWEST_THRESHOLD, threshold_in
from nexforge.base.errors import UserError
from nexforge.base.text import lines_of, listed
from nexforge.base.wording import t
from nexforge.display.metric_text import measure_lines, metric_lines
from nexforge.display.proof_text import failing_lines, findings_lines
from nexforge.events import (
    TOKENS_PER_DOLLAR,
    Archived,
    CheckFinished,
    CheckView,
    GoalResult,
    OffPeakWait,
    Proof,
    TermsShown,
    Usage,
)

SHELL_COMMAND, APP_COMMAND = "nf goal", "/goal"  # how advice names a goal command
SHORT_ID_CHARACTERS = 8
MAX_COUNT = 1_000_000
MAX_SECONDS = 365 * 86_400
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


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


def verdicts_of(check: CheckView) -> tuple[str | None, str | None]:
    """At the start and now: passed, failed, timed_out, or None if it has not run."""
    baseline = "timed_out" if check.baseline_timed_out else check.baseline
    return baseline, "timed_out" if check.latest_timed_out else check.latest


def run_verdict(passed: bool, exit_code: int | None) -> str:
    """One run of a check, as a mark and a word."""
    if exit_code is None:
        return f"… {t('check.timed_out')}"
    return f"✓ {t('check.passed')}" if passed else f"✗ {t('check.failed')}"


def failure_lines(check: CheckFinished) -> list[str]:
    """Which tests fail, and which of the failures do not count."""
    flaky = [t("check.flaky", tests=listed(check.flaky, 3))] if check.flaky else []
    allowed = [t("check.allowed", count=check.allowed_count)] if check.allowed_count else []
    return allowed + flaky + failing_lines(check.failing, check.failing_count, 5)


def check_state(check: CheckView) -> str:
    if check.missing:
        return t("check.cannot_run", program=check.missing)
    baseline, latest = verdicts_of(check)
    if latest is None:
        return t(f"check.at_start_{baseline}") if baseline else t("check.not_run")
    now = t(f"check.{latest}")
    return f"{now} · {t(f'check.at_start_{baseline}')}" if baseline else now


def terms_lines(terms: TermsShown) -> list[str]:
    """Without the warnings."""
    lines = [*_worktree_lines(terms), *(measure_lines(terms.measure) if terms.measure else [])]
    lines += [t("goal.checks_heading") if terms.checks else t("goal.no_checks")]
    for number, check in enumerate(terms.checks, 1):
        command = check.command.replace("\n", "\n     ")
        lines.append(f"  {number}. {command}  ({_state_in(terms, check)})")
    if terms.failing:
        lines.append(t("terms.failing" if terms.needs_approval else "terms.failing_approved"))
        lines += [f"  {line}" for line in failing_lines(terms.failing, terms.failing_count, 5)]
    if terms.allowed_failures:
        more = " …" if terms.allowed_count > 3 else ""
        lines.append(t("terms.allowed", count=terms.allowed_count, tests=", ".join(terms.allowed_failures[:3]) + more))
    if terms.require == "proved":
        lines.append(t("terms.requires_proof"))
    names = ", ".join(terms.protected)
    lines.append(
        t("terms.protected", count=f"{terms.protected_count:,}", names=names) if names else t("terms.none_protected")
    )
    if terms.protect:
        lines.append(t("terms.also_protected", globs=", ".join(terms.protect)))
    if terms.unprotect:
        lines.append(t("terms.unprotected", globs=", ".join(terms.unprotect)))
    if terms.held_out:
        lines.append(t("terms.held_out", count=terms.held_out))
    lines.append(_limits_line(terms))
    if terms.developer:
        lines.append(t("outside.developer", command=terms.developer))
    if terms.off_peak:
        lines.append(t("terms.off_peak"))
    return [*lines, _sandbox_line(terms)]


def terms_in_short(terms: TermsShown) -> list[str]:
    """For a small screen. Every command that the approval would run is in it, and every guard that it would lift."""
    lines = [f"$ {' ↵ '.join(lines_of(check.command))}  ({_state_in(terms, check)})" for check in terms.checks]
    lines += [] if terms.checks else [t("goal.no_checks")]
    lines += measure_lines(terms.measure)[:2] if terms.measure else []
    lines += [t("terms.setup", command=terms.setup)] if terms.setup else []
    lines += [t("outside.developer", command=terms.developer)] if terms.developer else []
    lines += [t("terms.unprotected", globs=", ".join(terms.unprotect))] if terms.unprotect else []
    lines += [t("terms.worktree", branch=terms.branch, base=terms.base)] if terms.branch else []
    lines += [t("terms.uncommitted", count=terms.uncommitted)] if terms.branch and terms.uncommitted else []
    counts = [t("terms.in_short_protected", count=f"{terms.protected_count:,}")]
    counts += [t("terms.in_short_failing", count=terms.failing_count)] if terms.failing_count else []
    return [*lines, " · ".join(counts), f"{_limits_line(terms)} · {_sandbox_line(terms)}"]


def _state_in(terms: TermsShown, check: CheckView) -> str:
    return t("check.waiting") if terms.needs_approval and not check.baseline else check_state(check)


def _limits_line(terms: TermsShown) -> str:
    budget = dollars(terms.budget_usd) if terms.budget_usd else "∞"
    if terms.token_limit:
        budget = t("terms.or_tokens", budget=budget, tokens=f"{terms.token_limit:,}")
    time = duration(terms.time_limit) if terms.time_limit else "∞"
    return t("terms.limits", budget=budget, rounds=terms.max_rounds or "∞", time=time)


def _sandbox_line(terms: TermsShown) -> str:
    if terms.sandbox in ("off", "none"):
        return t(f"terms.sandbox_{terms.sandbox}")
    return t("terms.sandbox_online" if terms.network else "terms.sandbox_offline", name=terms.sandbox)


def _worktree_lines(terms: TermsShown) -> list[str]:
    lines = [t("terms.worktree", branch=terms.branch, base=terms.base)] if terms.branch else []
    if terms.branch:
        lines.append(t("terms.uncommitted", count=terms.uncommitted) if terms.uncommitted else t("terms.all_committed"))
    lines += [t("terms.borrowed", names=listed(terms.borrowed, 6))] if terms.borrowed else []
    return [*lines, t("terms.setup", command=terms.setup)] if terms.setup else lines


def best_round_line(best: int, rounds: int, command: str = SHELL_COMMAND, goal_id: str = "") -> str:
    if best == rounds:
        return t("result.last_is_best")
    command = f"{command} rollback {best}" + (f" --id {short_id(goal_id)}" if goal_id else "")
    return t("result.best_round", round=best, command=command) if best else t("result.start_is_best", command=command)


def ending_title(status: str, proof: Proof) -> str:
    if status != "achieved":
        return t(f"status.{status}")
    return t("result.title_proved" if proof == "proved" else "result.title_unproved")


def spoken_result(result: GoalResult) -> str:
    return f"{ending_title(result.status, result.proof)}. {result.reason}"


def result_lines(result: GoalResult, command: str = SHELL_COMMAND) -> list[str]:
    """The first line is the headline."""
    if result.status == "none":
        return [result.reason]
    figures = t("result.figures", rounds=result.rounds, cost=cost_of_goal(result))
    lines = [f"{ending_title(result.status, result.proof)} · {figures}", result.reason]
    lines += metric_lines(result.metric) if result.metric and result.rounds else []
    lines += findings_lines(result.proof, result.findings)
    if result.best_round is not None:
        # Other goals may have ended since one in a worktree did.
        needs_id = result.branch and result.id and command == SHELL_COMMAND
        lines.append(best_round_line(result.best_round, result.rounds, command, result.id if needs_id else ""))
    if result.branch:
        lines.append(t("result.branch", branch=result.branch))
    if result.archive:
        lines.append(t("result.archive", path=result.archive))
    return lines


def describe_archives(archives: list[Archived]) -> str:
    width = max((len(archive.name) for archive in archives), default=0)
    rows = (
        t("archive.row", name=each.name.ljust(width), rounds=each.rounds, size=size(each.bytes)) for each in archives
    )
    return "\n".join(rows) or t("archive.none")


def cleaning_question(archives: list[Archived], keep: int) -> str:
    to_remove = archives[keep:]
    return t("archive.confirm", count=len(to_remove), size=size(sum(each.bytes for each in to_remove)), keep=keep)
