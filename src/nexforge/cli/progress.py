"""Events for a person who is watching or listening: answers on stdout, progress on stderr, and speech."""

import asyncio
import contextlib
import math
import sys
import time

from nexforge import events
from nexforge.cli.console import on_signals, show, show_json, tell, write
from nexforge.config.loading import Config
from nexforge.events import Event
from nexforge.figures import countdown_line, failure_lines, off_peak_line, round_title, run_verdict, terms_lines
from nexforge.text import last_line, listed, one_line
from nexforge.wording import t


def print_json(event: Event) -> None:
    """Whole messages only: their pieces would be most of the output and say nothing more."""
    if not isinstance(event, events.TextPiece | events.ThinkingPiece):
        show_json(event)


class ProgressPrinter:
    """A printer of events as lines on stderr."""

    def __init__(self) -> None:
        self._countdown: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        self.clear_countdown()
        if (line := _line_for(event)) is not None:
            tell(line)
        if isinstance(event, events.Retrying | events.OffPeakWait) and sys.stderr.isatty():
            self._count_down(time.time() + event.seconds, isinstance(event, events.Retrying))

    def clear_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
            self._countdown = None
            write(sys.stderr, "\r\x1b[K")

    def _count_down(self, until: float, is_retry: bool) -> None:
        write(sys.stderr, "\r\x1b[K")
        if (seconds := until - time.time()) > 0:
            tell(f"  {countdown_line(seconds, is_retry)}", end="")
            self._countdown = asyncio.get_running_loop().call_later(1, self._count_down, until, is_retry)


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
        case events.Output(_, text):
            return "\n".join(f"  │ {line}" for line in text.split("\n"))
        case events.HandoffStarted(_, percent):
            return f"  · {t('context.handoff')}  {t('context.used', percent=percent)}"
        case events.RoundStarted(number, max_rounds):
            return f"\n── {round_title(number, max_rounds)} ──"
        case events.OffPeakWait(_, seconds) if seconds:
            return f"\n{off_peak_line(event)}\n{t('goal.off_peak_skip_shell')}"
        case events.TermsShown():
            return "\n".join(["", *terms_lines(event), *(f"! {warning}" for warning in event.warnings)])
        case events.ProtectedTouched(files):
            return f"! {t('goal.touched', names=listed(files, 20))}"
        case events.CheckStarted(command, run):
            return f"  $ {command}" + ("" if run == "plain" else f"  ({t(f'check.run_{run}')})")
        case events.CheckFinished(_, passed, exit_code, output, objection):
            verdict = f"    {run_verdict(passed, exit_code)}  {objection or last_line(output, 100)}"
            return "\n      ".join([verdict, *failure_lines(event)])
        case events.ProofStep(step, _, count):
            return f"  · {t(f'proof.step_{step}', count=count)}"
        case events.FilesChanged(added, changed, removed):
            return "  " + t("goal.files", added=len(added), changed=len(changed), removed=len(removed))
    return None


class AnswerPrinter:
    """A printer of a chat's events: the model's text on stdout as it streams, and the rest on stderr."""

    def __init__(self, streams: bool) -> None:
        self.streams = streams
        self._progress = ProgressPrinter()
        self._in_line = False

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TextPiece) and self.streams:
            self._progress.clear_countdown()
            show(event.text, end="")
            self._in_line = not event.text.endswith("\n")
        else:
            self.end_line()
            self._progress(event)

    def end_line(self) -> None:
        self._progress.clear_countdown()
        if self._in_line:
            show("")
            self._in_line = False


async def speak_to_the_end(config: Config, text: str) -> None:
    if config.settings.voice.mode != "off":
        from nexforge.voice.speaker import Speaker

        async with contextlib.aclosing(Speaker(config.settings.voice, ProgressPrinter())) as speaker:
            on_signals(speaker.stop, speaker.stop)
            speaker.speak(text)
            await speaker.finish()
