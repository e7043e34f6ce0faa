"""What a proof found, in words: as lines for a goal's ending, and as Markdown for a receipt or a pull request."""

from collections.abc import Sequence

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import code_span, command_in_one_line, fenced, listed, one_line
from nexforge.base.wording import t
from nexforge.events import GAIN_WITNESS, ChangedTest, ChangeTried, CheckOutcome, FailedTest, Findings, Proof

SHOWN_IN_ENDING = 3
SHOWN_IN_MARKDOWN = 10

_MARKS: dict[Proof, str] = {"proved": "✅", "guarded": "🟡", "none": "❌"}


def failing_lines(tests: Sequence[FailedTest], count: int, limit: int) -> list[str]:
    lines = [f"{each.test}: {one_line(each.reason, 100)}" if each.reason else each.test for each in tests[:limit]]
    return lines + _more(count - len(lines))


def lack_sentence(findings: Findings | ChangeTried) -> str:
    return t(f"lack.{findings.lack or 'no_test'}")


def findings_lines(proof: Proof, findings: Findings | None) -> list[str]:
    """A goal that ended before there were witnesses has no findings."""
    if proof == "none":
        return []
    if not findings:
        return [t(f"result.{proof}")]

    def section(heading: str, rows: Sequence[str]) -> list[str]:
        shown = [*rows[:SHOWN_IN_ENDING], *_more(len(rows) - SHOWN_IN_ENDING)]
        return [heading, *(f"  {row}" for row in shown)] if rows else []

    if findings.witnesses:
        lines, tests = _gain_and_tests(findings.witnesses)
        lines += section(t("proof.witnesses"), tests)
    else:
        lines = [f"{t('result.guarded')} {lack_sentence(findings)}"]
        lines += [t("proof.no_test", why=findings.no_test)] if findings.no_test else []
    changed = [f"{each.test}: {each.why or _how_changed(each)}" for each in findings.changed_tests]
    lines += section(t("proof.changed_tests"), changed)
    lines += section(t("proof.unnoticed"), [f"{each.file}:{each.line}  {each.break_}" for each in findings.unnoticed])
    lines += section(t("proof.flaky"), findings.flaky)
    return lines + section(t("proof.allowed"), findings.allowed_failures)


def findings_markdown(findings: Findings | ChangeTried, limit: int = SHOWN_IN_MARKDOWN) -> list[str]:
    """Its paragraphs. Outside text stands in code, where no Markdown in it can pass for a part of the page."""

    def section(heading: str, rows: Sequence[str]) -> list[str]:
        shown = [*rows[:limit], *_more(len(rows) - limit)]
        return [f"**{heading}**", "\n".join(f"- {row}" for row in shown)] if rows else []

    parts, tests = _gain_and_tests(findings.witnesses)
    parts += section(t("proof.witnesses"), list(map(_code, tests)))
    parts += _changed_tests_markdown(findings.changed_tests, limit)
    unnoticed = [f"{_code(f'{each.file}:{each.line}')} {_code(each.break_)}" for each in findings.unnoticed]
    parts += section(t("proof.unnoticed"), unnoticed)
    parts += [t("proof.untried", count=findings.untried_lines)] if findings.untried_lines else []
    parts += section(t("proof.flaky"), list(map(_code, findings.flaky)))
    return parts + section(t("proof.allowed"), list(map(_code, findings.allowed_failures)))


def change_markdown(change: ChangeTried) -> str:
    compared = t("prove.compared", base=_code(change.base[:10]), count=change.changed_files)
    parts = [f"### {_MARKS[change.proof]} {t(f'prove.title_{change.proof}')}", f"{change.reason} {compared}"]
    parts += ["\n".join(map(_check_item, change.checks))] if change.checks else []
    for check in change.checks:
        details = failing_lines(check.failing, check.failing_count, SHOWN_IN_MARKDOWN) or check.output.split("\n")[-10:]
        parts += (
            []
            if check.passed
            else [fenced("\n".join([f"$ {check.command}", *filter(None, [check.objection]), *details]))]
        )
    return "\n\n".join(parts + findings_markdown(change))


def _gain_and_tests(witnesses: Sequence[str]) -> tuple[list[str], list[str]]:
    """A sentence if one of them is a gain in a number, and the others."""
    tests = [each for each in witnesses if not each.startswith(GAIN_WITNESS)]
    return [t("proof.by_gain")] if len(tests) < len(witnesses) else [], tests


def _check_item(check: CheckOutcome) -> str:
    notes = [t("check.passed" if check.passed else "check.failed")]
    notes += [t("prove.tests_ran", count=f"{check.tests_ran:,}")] if check.tests_ran else []
    notes += [] if check.passed_before else [t("prove.failed_at_base")]
    return f"- {'✓' if check.passed else '✗'} {_code(command_in_one_line(check.command, 200))} {' · '.join(notes)}"


def _changed_tests_markdown(tests: Sequence[ChangedTest], limit: int) -> list[str]:
    """The cases of one test share its two forms, which are shown once."""
    alike: dict[tuple[str, str, str], list[ChangedTest]] = {}
    for each in tests:
        alike.setdefault((each.why, each.before, each.after), []).append(each)
    parts = [f"**{t('proof.changed_tests')}**"] if tests else []
    for first, *others in list(alike.values())[:limit]:
        names = listed([_code(each.test) for each in (first, *others)], SHOWN_IN_ENDING)
        parts += [
            f"{names}: {_code(first.why) if first.why else _how_changed(first)}",
            fenced(_both_forms(first), "diff"),
        ]
    return parts + _more(len(alike) - limit)


def _both_forms(test: ChangedTest) -> str:
    old, new = test.before.splitlines(), test.after.splitlines()
    lines, position = [], 0
    for removed, added in changed_stretches(old, new):
        lines += [f" {line}" for line in old[position : removed.start]]
        lines += [*(f"-{old[at]}" for at in removed), *(f"+{new[at]}" for at in added)]
        position = removed.stop
    return "\n".join([*lines, *(f" {line}" for line in old[position:])])


def _how_changed(test: ChangedTest) -> str:
    return t("proof.edited" if test.after else "proof.removed")


def _more(count: int) -> list[str]:
    return [t("proof.more", count=f"{count:,}")] if count > 0 else []


def _code(text: str) -> str:
    return code_span(one_line(text, 300))
