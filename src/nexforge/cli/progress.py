"""Events as lines on stderr, for a person who is watching."""

import asyncio
import math
import sys

from nexforge import events
from nexforge.cli.console import show_json, tell, write
from nexforge.events import Event
from nexforge.figures import round_title, terms_lines
from nexforge.text import last_line, listed, one_line
from nexforge.wording import t


def print_json(event: Event) -> None:
    """Whole messages only: their pieces would be most of the output and say nothing more."""
    if not isinstance(event, events.TextPiece | events.ThinkingPiece):
        show_json(event)


class ProgressPrinter:
    def __init__(self) -> None:
        self._countdown: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        self.clear_countdown()
        if (line := _line_for(event)) is not None:
            tell(line)
        if isinstance(event, events.Retrying) and sys.stderr.isatty():
            self._count_down(event.seconds)

    def clear_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
            self._countdown = None
            write(sys.stderr, "\r\x1b[K")

    def _count_down(self, seconds: float) -> None:
        write(sys.stderr, "\r\x1b[K")
        if seconds > 0:
            tell(f"  {t('activity.retry', seconds=math.ceil(seconds))}", end="")
            self._countdown = asyncio.get_running_loop().call_later(1, self._count_down, seconds - 1)


def _line_for(event: Event) -> str | None:
    match event:
        case events.Notice(text, level):
            return text if level == "info" else f"! {text}"
        case events.Retrying(_, cause, seconds):
            return f"! {t('turn.retrying', cause=cause, seconds=math.ceil(seconds))}"
        case events.ToolStarted(_, _, tool, subject):
            return f"  · {tool} {one_line(subject, 100)}".rstrip()
        case events.ToolFinished(ok=False, output=output) if output:
            first, _, rest = output.partition("\n")
            return f"    ✗ {one_line(first, 160)} {last_line(rest, 100)}".rstrip()
        case events.Replied(role, text) if role != "assistant" and text.strip():
            return f"\n{t(f'role.{role}')}:\n{text.strip()}\n"
        case events.HandoffStarted(_, percent):
            return f"  · {t('context.handoff')}  {t('context.used', percent=percent)}"
        case events.RoundStarted(number, max_rounds):
            return f"\n── {round_title(number, max_rounds)} ──"
        case events.TermsShown():
            return "\n".join(["", *terms_lines(event), *(f"! {warning}" for warning in event.warnings)])
        case events.ProtectedTouched(files):
            return f"! {t('goal.touched', names=listed(files, 20))}"
        case events.CheckStarted(command, run):
            return f"  $ {command}" + ("" if run == "plain" else f"  ({t(f'check.run_{run}')})")
        case events.CheckFinished(_, passed, _, output, objection):
            verdict = f"✓ {t('check.passed')}" if passed else f"✗ {t('check.failed')}"
            return f"    {verdict}  {objection or last_line(output, 100)}"
        case events.FilesChanged(added, changed, removed):
            return "  " + t("goal.files", added=len(added), changed=len(changed), removed=len(removed))
    return None
