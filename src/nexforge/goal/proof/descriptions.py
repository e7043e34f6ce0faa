"""Words the results of checks."""

from collections.abc import Iterable

from nexforge.goal.machine.facts import CheckResult
from nexforge.goal.machine.state import State, result_of
from nexforge.prompts import prompt
from nexforge.text import fenced, last_line
from nexforge.tools.output import terse
from nexforge.wording import t

MAX_SUMMARY_CHARACTERS = 200


def describe_checks(results: Iterable[CheckResult], baseline: tuple[CheckResult, ...] | None = None) -> str:
    """For a model. Failures first, with their output. A pass gives its last line, which tells passed from skipped."""
    lines = []
    for result in sorted(results, key=lambda result: result.passed):
        line = f"- `{result.command}`: {_verdict(result)}"
        if baseline is not None:
            before = result_of(result.command, baseline)
            line += f"; before the work: {_verdict(before)}" if before else "; added after the work began"
        if result.objection:
            line += f". {prompt(f'objections/{result.objection.kind}', detail=result.objection.detail)}"
        elif result.passed and result.basis == "own":
            line += "; it rests on tests that the developer wrote or changed"
        output = terse(result.output)
        output = last_line(output, MAX_SUMMARY_CHARACTERS) if result.passed else output
        lines += [line, fenced(output)] if output else [line]
    return "\n".join(lines)


def protected_section(state: State) -> str:
    """For a model."""
    return f"# Protected files\n{', '.join(state.origin.protected)}\n\n" if state.origin.protected else ""


def objection_text(result: CheckResult) -> str:
    """For the user."""
    return t(f"objection.{result.objection.kind}", detail=result.objection.detail) if result.objection else ""


def failure_cause(result: CheckResult) -> str:
    """For a program. Empty for a pass."""
    if result.objection:
        return result.objection.kind
    if result.exit_code is None:
        return "timed_out"
    return "exit_code" if result.exit_code else ""


def failure_text(result: CheckResult) -> str:
    """For the user: the command, with the cause if it is not its own exit code."""
    cause = t("check.timed_out") if result.exit_code is None else objection_text(result)
    return f"{result.command} ({cause})" if cause else result.command


def _verdict(result: CheckResult) -> str:
    if result.missing:
        return f"CANNOT RUN (no {result.missing})"
    if result.objection:
        return "FAILED"
    if result.exit_code is None:
        return "DID NOT FINISH (time limit; it may be slow rather than failing)"
    return "passed" if result.passed else f"FAILED (exit {result.exit_code})"
