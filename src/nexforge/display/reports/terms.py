"""A goal's terms, as the user is shown them for approval."""

from nexforge.base.text import lines_of, listed
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, Items, Paragraph, as_lines
from nexforge.display.check_text import check_state, failing_lines
from nexforge.display.figures import dollars, duration
from nexforge.display.metric_text import amount, start_lines
from nexforge.display.reports.requirements import has_table, line_for_approval
from nexforge.events import CheckView, MeasureShown, TermsShown

SHOWN_ALLOWED_TESTS = 3
SHOWN_REQUIREMENTS, SHORT_REQUIREMENT_CHARACTERS = 6, 60  # on a small screen
SLOW_RUN_SECONDS = 10  # from which approval says what measuring will take


def terms_report(terms: TermsShown) -> list[Block]:
    """Without the warnings."""
    blocks: list[Block] = [Paragraph(line) for line in _place_lines(terms)]
    if has_table(terms.requirements):
        blocks.append(Items(t("requirements.at_approval"), list(map(line_for_approval, terms.requirements))))
    if terms.measure:
        blocks += _measure_report(terms.measure)
    if terms.checks:
        rows = [(Code(check.command), f"  ({_state_in(terms, check)})") for check in terms.checks]
        blocks.append(Items(t("goal.checks_heading"), rows, is_numbered=True))
    else:
        blocks.append(Paragraph(t("goal.no_checks")))
    if terms.failing:
        title = t("terms.failing" if terms.needs_approval else "terms.failing_approved")
        blocks.append(Items(title, failing_lines(terms.failing, terms.failing_count, 5)))
    blocks += map(Paragraph, _rule_lines(terms))
    return blocks


def terms_lines(terms: TermsShown) -> list[str]:
    return as_lines(terms_report(terms))


def terms_in_short(terms: TermsShown) -> list[str]:
    """For a small screen. Every command that the approval would run is in it, and every guard that it would lift."""
    lines = _requirements_in_short(terms)
    for check in terms.checks:
        command = " ↵ ".join(lines_of(check.command))
        lines.append(f"$ {command}  ({_state_in(terms, check)})")
    if not terms.checks:
        lines.append(t("goal.no_checks"))
    if terms.measure:
        lines += as_lines(_measure_report(terms.measure))[:2]
    if terms.setup:
        lines.append(t("terms.setup", command=terms.setup))
    if terms.developer:
        lines.append(t("outside.developer", command=terms.developer))
    if terms.unprotect:
        lines.append(t("terms.unprotected", globs=", ".join(terms.unprotect)))
    if terms.branch:
        lines.append(t("terms.worktree", branch=terms.branch, base=terms.base))
    if terms.branch and terms.uncommitted:
        lines.append(t("terms.uncommitted", count=terms.uncommitted))
    counts = [t("terms.in_short_protected", count=f"{terms.protected_count:,}")]
    if terms.failing_count:
        counts.append(t("terms.in_short_failing", count=terms.failing_count))
    return [*lines, " · ".join(counts), f"{_limits_line(terms)} · {_sandbox_line(terms)}"]


def _requirements_in_short(terms: TermsShown) -> list[str]:
    """All that are set aside are in it, since a yes gives them up."""
    if not has_table(terms.requirements):
        return []
    rows = terms.requirements
    if len(rows) > SHOWN_REQUIREMENTS:
        rows = tuple(row for row in rows if row.status == "context")
    lines = [line_for_approval(row, SHORT_REQUIREMENT_CHARACTERS) for row in rows]
    return [t("requirements.in_short_terms", count=len(terms.requirements)), *(f"  {line}" for line in lines)]


def _place_lines(terms: TermsShown) -> list[str]:
    lines = []
    if terms.branch:
        lines.append(t("terms.worktree", branch=terms.branch, base=terms.base))
        if terms.uncommitted:
            lines.append(t("terms.uncommitted", count=terms.uncommitted))
        else:
            lines.append(t("terms.all_committed"))
    if terms.borrowed:
        lines.append(t("terms.borrowed", names=listed(terms.borrowed, 6)))
    if terms.setup:
        lines.append(t("terms.setup", command=terms.setup))
    return lines


def _measure_report(measure: MeasureShown) -> list[Block]:
    details = []
    if measure.start is not None:
        details += start_lines(measure.start, measure.smallest_gain, measure.unit, measure.runs)
        if " " in measure.line:
            details.append(t("number.read_from", line=measure.line))
    elif not measure.has_failed:
        details.append(t("number.waiting"))
    if measure.noise and measure.seconds >= SLOW_RUN_SECONDS:
        details.append(t("number.slow_runs", seconds=round(measure.seconds)))
    targets = []
    if measure.target is not None:
        targets.append(amount(measure.target, measure.unit))
    if measure.target_share is not None:
        targets.append(t("number.by_share", share=f"{100 * measure.target_share:g}%"))
    if targets:
        details.append(t("number.target", target=" · ".join(targets)))
    if measure.files:
        details.append(t("number.own_files", names=listed(measure.files, 8)))
    else:
        details.append(t("number.no_own_files"))
    aim = t(f"number.aim_{measure.kind}", command=measure.command.replace("\n", "\n    "))
    return [Paragraph(aim), Items("", details)]


def _rule_lines(terms: TermsShown) -> list[str]:
    lines = []
    if terms.allowed_failures:
        tests = ", ".join(terms.allowed_failures[:SHOWN_ALLOWED_TESTS])
        if terms.allowed_count > SHOWN_ALLOWED_TESTS:
            tests += " …"
        lines.append(t("terms.allowed", count=terms.allowed_count, tests=tests))
    if terms.require != "guarded":
        lines.append(t(f"terms.requires_{terms.require}"))
    if terms.protected:
        lines.append(t("terms.protected", count=f"{terms.protected_count:,}", names=", ".join(terms.protected)))
    else:
        lines.append(t("terms.none_protected"))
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
    lines.append(_sandbox_line(terms))
    return lines


def _state_in(terms: TermsShown, check: CheckView) -> str:
    if terms.needs_approval and not check.baseline:
        return t("check.waiting")
    return check_state(check)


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
