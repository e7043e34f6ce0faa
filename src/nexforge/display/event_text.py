"""A goal's events as lines of text."""

import math

from nexforge import events
from nexforge.base.text import last_line, listed, one_line
from nexforge.base.wording import t
from nexforge.display.check_text import failure_lines, run_verdict
from nexforge.display.figures import off_peak_line, proof_progress_line, round_title
from nexforge.display.metric_text import confirmation_lines, measured_line
from nexforge.display.reports.ending import result_lines
from nexforge.display.reports.terms import terms_lines
from nexforge.events import Event

SECONDS_BETWEEN_BARS = 20  # where a progress bar cannot be redrawn in place


def line_for(event: Event) -> str | None:
    """None for an event that a person need not read."""
    match event:
        case events.Notice(text, level):
            return text if level == "info" else f"! {text}"
        case events.Retrying(_, cause, seconds):
            return f"! {t('turn.retrying', cause=cause, seconds=math.ceil(seconds))}"
        case events.ToolStarted(_, call_id, tool, subject):
            indent = "    " if events.INNER_CALL in call_id else "  "
            return f"{indent}· {tool} {one_line(subject, 100)}".rstrip()
        case events.ToolFinished(ok=False, output=output) if output:
            first, _, rest = output.partition("\n")
            return f"    ✗ {one_line(first, 160)} {last_line(rest, 100)}".rstrip()
        case events.Replied(role, text) if role != "assistant" and text.strip():
            from nexforge.display.marker_text import with_markers_in_words  # a one-shot starts without it

            worded = with_markers_in_words(text, as_markdown=False, role=role)
            return f"\n{t(f'role.{role}')}:\n{worded.strip()}\n"
        case events.UserSpoke(text):
            return f"\n{t('role.user')}:\n{text}\n"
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
        case events.ProofProgress(seconds=seconds) if seconds % SECONDS_BETWEEN_BARS == 0:
            return f"    {proof_progress_line(event)}"
        case events.MeasureStarted(command, series):
            return f"  $ {command}  ({t(f'number.series_{series}')})"
        case events.Measured():
            return f"    {measured_line(event)}"
        case events.GainTried(metric):
            return "\n".join(f"    {line}" for line in confirmation_lines(metric))
        case events.FilesChanged(added, changed, removed):
            return "  " + t("goal.files", added=len(added), changed=len(changed), removed=len(removed))
    return None


def in_short(event: Event) -> str:
    """One line for what happened last. Empty for an event that says nothing by itself."""
    match event:
        case events.TextPiece(role) | events.ThinkingPiece(role):
            return t("away.writing", role=t(f"role.{role}"))
        case events.ProofProgress():
            return proof_progress_line(event)
        case events.ToolPrinted(text=text) | events.CheckPrinted(text=text):
            return t("away.prints", line=last_line(text, 140))
        case events.AwaitingApproval():
            return t("stage.approval")
        case events.GoalResult():
            return result_lines(event)[0]
    return one_line(line_for(event) or "", 160).lstrip("· ")
