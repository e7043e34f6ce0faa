"""Words the results of checks."""

from collections.abc import Iterable

from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, first_of, last_line, listed, one_line
from nexforge.base.wording import t
from nexforge.display.reports.findings import stretches_of
from nexforge.events import ChangedFunction, FailedTest, Findings, Required, UnnoticedLine
from nexforge.proof.check_result import CheckResult, result_of
from nexforge.proof.terms import Judged
from nexforge.system.output import terse

MAX_SUMMARY_CHARACTERS = 200
MAX_TESTS_SHOWN, MAX_ALLOWED_SHOWN, MAX_GAPS_SHOWN = 15, 3, 60
MAX_BESIDE_TESTS = 1500  # characters of output, where the tests' reasons do not say enough

DOES_NOT_BUILD = "does not load or build as approved"


def describe_checks(results: Iterable[CheckResult], baseline: tuple[CheckResult, ...] | None = None) -> str:
    """For a model. Failures first, with their tests. A pass gives its last line, which tells passed from skipped."""
    lines = []
    for result in sorted(results, key=lambda result: result.passed):
        line = f"- `{result.command}`: {_verdict(result)}"
        if baseline is not None:
            before = result_of(result.command, baseline)
            if before:
                line += f"; before the work: {_verdict(before)}"
            else:
                line += "; added after the work began"
        if result.objection:
            line += f". {prompt(f'objections/{result.objection.kind}', detail=result.objection.detail)}"
        elif result.passed and result.basis == "own":
            line += "; it rests on tests that the developer wrote or changed"
        lines += [line, *_details(result)]
    return "\n".join(lines)


def ask_for_tests(findings: Findings, require: Required) -> str:
    """For the developer. Empty where no test is wanting, or where it is only time that the proof has lacked."""
    is_enough = findings.meets(require)
    if findings.out_of_time or (is_enough and findings.lack == "no_code"):
        return ""
    way_out = prompt("gaps_optional" if is_enough else "witness_required")
    if findings.witnesses:
        return prompt("gaps", gaps=_describe_gaps(findings), way_out=way_out) if findings.has_gaps else ""
    if findings.no_test and findings.has_gaps and require != "proved":
        return prompt("pin_old_behaviour", gaps=_describe_gaps(findings), way_out=way_out)
    way_out = prompt("witness_optional" if is_enough else "witness_required")
    return prompt("no_witness", findings=_describe_lack(findings), way_out=way_out)


def describe_findings(findings: Findings | None) -> str:
    """For the director: what was wanting at its last consent."""
    if not findings or findings.out_of_time or not (findings.lack or findings.has_gaps):
        return ""
    return prompt("sent_back", findings=_describe_lack(findings))


def describe_shortfall(judged: Judged) -> str:
    """For a model: why a requirement's evidence is not accepted."""
    names = one_line(listed(judged.named, MAX_ALLOWED_SHOWN), 2 * MAX_SUMMARY_CHARACTERS)
    reason = judged.shortfall or judged.status
    return prompt(f"requirements/lacks/{reason}", names=names, others=", ".join(judged.others) or "(none)")


def _describe_lack(findings: Findings) -> str:
    parts = [_describe_gaps(findings)]
    if findings.lack:
        parts.insert(0, prompt(f"lacks/{findings.lack}", tests=listed(findings.candidates, MAX_TESTS_SHOWN)))
    missed = [f"- {_place(each)}: {each.break_}" for each in findings.unnoticed if each.run is not False]
    if missed and findings.lack:
        parts += [prompt("unnoticed"), *missed[:MAX_TESTS_SHOWN]]
    return "\n".join(filter(None, parts))


def _describe_gaps(findings: Findings) -> str:
    untested = [f"- {_place(each)}: {each.name}{_missed_in(each, findings)}" for each in findings.untested]
    not_run = []
    for stretch in stretches_of(findings):
        if stretch[0].run is False:
            where = _place(stretch[0], stretch[-1].line)
            not_run.append(f"- {where}: in {stretch[0].function}" if stretch[0].function else f"- {where}")
    lines = []
    for heading, rows in (("untested", untested), ("not_run", not_run)):
        if rows:
            lines += [prompt(heading), *first_of(rows, MAX_GAPS_SHOWN)]
    return "\n".join(lines)


def _missed_in(function: ChangedFunction, findings: Findings) -> str:
    """One break that a test ran and did not notice, so that the developer knows what to assert."""
    for each in findings.unnoticed:
        is_inside = (each.file, each.function, each.removed) == (function.file, function.name, function.removed)
        if is_inside and each.run and each.break_:
            return f" (as at line {each.line}: {each.break_})"
    return ""


def _place(found: UnnoticedLine | ChangedFunction, last: int = 0) -> str:
    lines = f"{found.line}-{last}" if last > found.line else found.line
    return f"{found.file}:{lines}" + (" of the starting code" if found.removed else "")


def allowed_note(result: CheckResult | None) -> str:
    """For a model."""
    if not (result and result.allowed):
        return ""
    return prompt("allowed", tests=listed(result.allowed, MAX_ALLOWED_SHOWN))


def objection_text(result: CheckResult) -> str:
    """For the user."""
    if not result.objection:
        return ""
    return t(f"objection.{result.objection.kind}", detail=result.objection.detail)


def failure_cause(result: CheckResult) -> str:
    """For a program. Empty for a pass."""
    if result.objection:
        return result.objection.kind
    if result.exit_code is None:
        return "timed_out"
    return "" if result.passed else "exit_code"


def failure_text(result: CheckResult) -> str:
    """For the user: the command, with the cause if it is not its own exit code."""
    cause = t("check.timed_out") if result.exit_code is None else objection_text(result)
    cause = " · ".join(filter(None, [cause, listed([each.test for each in result.failing], 3)]))
    return f"{result.command} ({cause})" if cause else result.command


def _details(result: CheckResult) -> list[str]:
    output, shown = terse(result.output), result.failing[:MAX_TESTS_SHOWN]
    lines = []
    if result.passed or not shown:
        if result.passed or (result.allowed and result.report):  # only a baseline has a report
            output = last_line(output, MAX_SUMMARY_CHARACTERS)
        if output:
            lines.append(fenced(output))
    else:
        lines.append(fenced("\n".join(_failing_rows(shown, result.failing_count))))
        lacks_reasons = any(not test.reason or test.reason == DOES_NOT_BUILD for test in shown)
        if lacks_reasons and output:
            lines.append(fenced(clip(output, MAX_BESIDE_TESTS)))
    if result.flaky:
        lines.append(f"  Flaky, so not counted: {listed(result.flaky, MAX_TESTS_SHOWN)}")
    if result.allowed:
        lines.append(f"  {allowed_note(result)}")
    return lines


def _verdict(result: CheckResult) -> str:
    if result.missing:
        return f"CANNOT RUN (no {result.missing})"
    if result.objection:
        return "FAILED"
    if result.exit_code is None:
        return "DID NOT FINISH (time limit; it may be slow rather than failing)"
    return "passed" if result.passed else f"FAILED (exit {result.exit_code})"


def _failing_rows(tests: tuple[FailedTest, ...], count: int) -> list[str]:
    rows = []
    for test in tests:
        rows.append(f"{test.test}: {test.reason}" if test.reason else test.test)
    if count > len(tests):
        rows.append(f"(and {count - len(tests)} more)")
    return rows
