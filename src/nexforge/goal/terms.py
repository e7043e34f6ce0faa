"""The terms of a goal: checked as the user gives them, and put together for approval."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar, cast, get_args

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.commands import MAX_TEXT_CHARACTERS, TERM_ARGUMENTS, SetLimit, SetTerm, Terms
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of
from nexforge.display.figures import parse_dollars, parse_duration, token_limit
from nexforge.events import MeasureKind, Required, TermsShown
from nexforge.goal.machine.facts import Fact, LimitSet, Measure, TermsSet
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.reading import parse_target
from nexforge.goal.output.events import progress_of
from nexforge.goal.output.metric import measure_shown, measure_warnings
from nexforge.goal.requirement_rows import rows_of
from nexforge.goal.requirement_terms import requirement_typed, waived_by
from nexforge.goal.roles.check_scripts import require_within_limits
from nexforge.goal.roles.off_peak import has_peak_hours
from nexforge.goal.roles.outside import checked_developer, outside_command
from nexforge.goal.worktree.creating import count_uncommitted
from nexforge.proof.protection.globs import plain_glob
from nexforge.proof.protection.holdout import holdout_at
from nexforge.proof.running.pipes import warning_about
from nexforge.proof.running.sandbox import sandbox_state
from nexforge.proof.terms import Rule
from nexforge.proof.test_results.report import is_named
from nexforge.providers.endpoint import developer_endpoint, endpoints_of_goal, require_usable
from nexforge.providers.prices import is_priced
from nexforge.system.sandbox import available_sandbox

Checked = TypeVar("Checked")

MAX_ALLOWED_TESTS, MAX_TEST_ID_CHARACTERS = 10_000, 4000
MAX_TESTS_SHOWN = 10


def well_formed(value: object, kind: type[Checked]) -> Checked:
    """Refuses what a program can pass and a user cannot type, such as one string for a list of checks."""
    try:
        checked = msgspec.convert(msgspec.to_builtins(value, enc_hook=os.fspath), kind)
        msgspec.json.encode(checked)  # which fails for text that is no Unicode
    except (ValueError, TypeError) as error:
        raise UserError(t("terms.malformed", name=type(value).__name__, error=error)) from None
    return checked


def checked_terms(config: Config, given: Terms) -> TermsSet:
    """All of them but the text and the round limit, in the form that the journal stores."""
    globs = [
        *((glob, True) for glob in given.protect),
        *((glob, False) for glob in given.unprotect),
        *given.ordered_globs,
    ]
    if not all(command.strip() for command in given.checks):
        raise UserError(t("goal.empty_check"))
    setup = None if given.setup is None else given.setup.strip()
    require_within_limits([*given.checks, *given.junit, *filter(None, [setup])], len(globs))
    allowed = tuple(config.keys.mask(test.strip()) for test in given.allow_failing)
    if len(allowed) > MAX_ALLOWED_TESTS or not all(0 < len(test) <= MAX_TEST_ID_CHARACTERS for test in allowed):
        raise UserError(t("terms.bad_tests", count=f"{MAX_ALLOWED_TESTS:,}", limit=f"{MAX_TEST_ID_CHARACTERS:,}"))
    stored_texts = [*given.checks, setup or "", *(glob for glob, _ in globs)]
    if any(config.keys.mask(text) != text for text in stored_texts):
        raise UserError(t("goal.key_in_check"))
    rules = []
    for typed, protects in globs:
        if not (glob := plain_glob(typed, config.places)):
            raise UserError(t("terms.bad_glob", glob=typed[:80]))
        rules.append(Rule(glob, protects, by_user=True))
    return TermsSet(
        checks=tuple(dict.fromkeys(command.strip() for command in given.checks)),
        dropped_checks=tuple(given.uncheck),
        waived=tuple(given.waive),
        rules=tuple(rules),
        holdout=None if given.holdout is None else holdout_at(config.places.of_checkout, given.holdout),
        budget_usd=given.budget_usd,
        time_limit=given.time_limit,
        off_peak=given.off_peak,
        developer=None if given.developer is None else checked_developer(given.developer, config.keys),
        allow_failing=allowed,
        require=given.require,
        proof_time=given.proof_time,
        junit=tuple(_report_glob(typed, config.places.of_checkout) for typed in given.junit),
        setup=setup,
        measure=_checked_measure(config, given),
        target=None if given.target is None else parse_target(given.target),
    )


def proof_time_of(config: Config, terms: TermsSet) -> float:
    setting = config.settings.goal.proof_time
    if terms.proof_time is not None:
        return terms.proof_time
    try:
        return parse_duration(setting) if isinstance(setting, str) else setting
    except UserError as error:
        raise UserError(f"goal.proof_time: {error}") from None


def _checked_measure(config: Config, given: Terms) -> Measure | None:
    commands: dict[MeasureKind, str | None] = {
        "minimize": given.minimize,
        "maximize": given.maximize,
        "faster": given.faster,
    }
    measures = [Measure(command.strip(), kind) for kind, command in commands.items() if command is not None]
    if len(measures) > 1 or not all(each.command for each in measures):
        raise UserError(t("number.one_measure"))
    require_within_limits([each.command for each in measures])
    if any(config.keys.mask(each.command) != each.command for each in measures):
        raise UserError(t("goal.key_in_check"))
    return measures[0] if measures else None


def require_fitting_measure(terms: TermsSet, state: State | None) -> None:
    """`state` is None for a new goal."""
    measure = state.number.measure if state and state.number else None
    if terms.measure and state and state.round and not (measure and replace(measure, by_user=True) == terms.measure):
        raise UserError(t("number.measure_is_fixed"))
    if terms.target and terms.target.value is not None and not (terms.measure or measure):
        raise UserError(t("number.target_alone"))


def _report_glob(typed: str, places: Places) -> str:
    glob = plain_glob(typed, places).removeprefix("/")
    is_elsewhere = Path(typed).is_absolute() and not Path(typed).is_relative_to(places.project)
    if not glob or is_elsewhere or re.search(r"[^/]\*\*|\*\*[^/]|^\w:", glob):
        raise UserError(t("terms.bad_report", file=typed[:80]))
    return glob


def require_short_enough(text: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UserError(t("turn.message_too_long", limit=f"{MAX_TEXT_CHARACTERS:,}"))


def require_developer(config: Config, developer: str) -> None:
    """An outside one has its program, and our own its key."""
    if outside := outside_command(developer):
        outside.program(config.places.as_commands_see(config.places.project))
    else:
        require_usable(config, developer_endpoint(config))


def changes_for(config: Config, state: State, command: SetLimit | SetTerm) -> list[Fact]:
    if isinstance(command, SetTerm):
        terms = _typed_term(config, state, command.name.lower(), command.value)
        require_fitting_measure(terms, state)
        return [terms]
    changes: list[Fact] = []
    if command.max_rounds is not None:
        changes.append(LimitSet(command.max_rounds))
    if command.budget_usd is not None or command.time_limit is not None:
        changes.append(TermsSet(budget_usd=command.budget_usd, time_limit=command.time_limit))
    return changes


def _typed_term(config: Config, state: State, name: str, argument: str) -> TermsSet:
    if name not in TERM_ARGUMENTS:
        raise UserError(t("terms.how_to_edit"))
    argument = argument.strip()
    unquoted = re.sub(r"""^(["'`])([^"'`]*)\1$""", r"\2", argument)
    is_on, is_switch = argument.lower() == "on", TERM_ARGUMENTS[name] == "on|off"
    if bool(argument) != bool(TERM_ARGUMENTS[name]) or (is_switch and argument.lower() not in ("on", "off")):
        raise UserError(t("terms.usage", usage=f"/{name} {TERM_ARGUMENTS[name]}".strip()))
    match name:
        case "check":
            return checked_terms(config, Terms(checks=[unquoted]))
        case "uncheck":
            return TermsSet(dropped_checks=(check_named(state, unquoted),))
        case "requirement":
            return TermsSet(requirements=(requirement_typed(config.keys.mask(argument), state),))
        case "waive":
            return TermsSet(waived=waived_by(argument, state))
        case "protect" | "unprotect":
            return checked_terms(config, Terms(ordered_globs=[(unquoted, name == "protect")]))
        case "allow-failing":
            return checked_terms(config, Terms(allow_failing=[unquoted]))
        case "proof-time":
            return TermsSet(proof_time=parse_duration(argument))
        case "require" if argument.lower() in get_args(Required):
            return TermsSet(require=cast(Required, argument.lower()))
        case "require":
            raise UserError(t("terms.usage", usage=f"/{name} {TERM_ARGUMENTS[name]}"))
        case "junit":
            return checked_terms(config, Terms(junit=[unquoted]))
        case "setup":
            return checked_terms(config, Terms(setup=unquoted))
        case "holdout":
            return checked_terms(config, Terms(holdout=unquoted))
        case "minimize":
            return checked_terms(config, Terms(minimize=unquoted))
        case "maximize":
            return checked_terms(config, Terms(maximize=unquoted))
        case "faster":
            return checked_terms(config, Terms(faster=unquoted))
        case "target":
            return checked_terms(config, Terms(target=unquoted))
        case "unmeasure":
            return TermsSet(measure=Measure(""))
        case "budget":
            return TermsSet(budget_usd=parse_dollars(argument))
        case "time":
            return TermsSet(time_limit=parse_duration(argument))
        case "sandbox":
            if is_on and not available_sandbox():
                raise UserError(t("terms.sandbox_required"))
            return TermsSet(sandbox=is_on)
        case "off-peak":
            return TermsSet(off_peak=is_on)
        case "developer":
            terms = checked_terms(config, Terms(developer=unquoted))
            require_developer(config, terms.developer or "")
            return terms
    return TermsSet(run_checks=True)


def check_named(state: State, typed: str) -> str:
    """By its number or its command."""
    numbered = {str(number): command for number, command in enumerate(state.checks, 1)}
    if (command := numbered.get(typed.strip(), typed.strip())) not in state.checks:
        known = "".join(f"\n  {number}. {command}" for number, command in numbered.items())
        raise UserError(t("terms.no_such_check", text=typed[:80]) + known)
    return command


def terms_shown(config: Config, state: State) -> TermsShown:
    sandbox = sandbox_state(config, state.proof_terms)
    is_confined = sandbox not in ("none", "off")
    outside = outside_command(state.developer, is_confined)
    off_peak = state.off_peak and has_peak_hours(config, state)
    unpriced = _unpriced_models(config, state)
    warnings = [t("terms.unpriced", model=model, tokens=f"{token_limit(1):,}") for model in unpriced]
    warnings += [*_project_warnings(config, state), *_test_warnings(state)]
    if state.number:
        warnings += measure_warnings(state, state.number)
    baseline = [result for result in state.baseline if result.command in state.checks]
    allowed = [test for result in baseline for test in result.allowed]
    if not allowed and len(baseline) < len(state.checks):  # until a check has run, there are only the names as typed
        allowed = list(state.allow_failing)
    if state.off_peak and not off_peak:
        warnings.append(t("terms.no_peak_hours"))
    if outside:
        warnings.append(t("outside.spending", name=outside.name))
    warnings += _sandbox_warnings(config, state, sandbox, outside.name if outside else "")
    branch = state.start.branch
    shown = TermsShown(
        checks=progress_of(state).checks,
        protected=state.origin.protected,
        protected_count=state.origin.protected_count,
        protect=tuple(rule.glob for rule in state.rules if rule.protects),
        unprotect=tuple(rule.glob for rule in state.rules if not rule.protects),
        held_out=state.holdout.files if state.holdout else 0,
        budget_usd=state.budget_usd,
        time_limit=state.time_limit,
        max_rounds=state.max_rounds,
        sandbox=sandbox,
        network=config.settings.goal.sandbox_network or not is_confined,
        warnings=tuple(warnings),
        needs_approval=not state.approved,
        off_peak=off_peak,
        developer=outside.line if outside else "",
        failing=tuple(test for result in baseline for test in result.failing)[:MAX_TESTS_SHOWN],
        failing_count=sum(result.failing_count for result in baseline),
        allowed_failures=tuple(allowed[:MAX_TESTS_SHOWN]),
        allowed_count=len(allowed),
        require=state.require,
        branch=branch.name if branch else "",
        base=branch.base if branch else "",
        uncommitted=_left_in_checkout(config, state),
        borrowed=record_of(config.places).borrowed if config.places.worktree else (),
        setup=state.setup,
        requirements=rows_of(state),
        token_limit=token_limit(state.budget_usd) if unpriced else 0,
    )
    return replace(shown, measure=measure_shown(state.number)) if state.number else shown


def _unpriced_models(config: Config, state: State) -> list[str]:
    """The paid ones, for which the budget is a token limit."""
    used = endpoints_of_goal(config, has_outside_developer=bool(state.developer))
    unpriced = (each.model for each in used if state.budget_usd and each.is_paid and not is_priced(each, config))
    return list(dict.fromkeys(unpriced))


def _project_warnings(config: Config, state: State) -> Iterator[str]:
    for glob in state.origin.unmatched:
        yield t("terms.unmatched", glob=glob)
    yield from filter(None, map(warning_about, state.checks))
    if Path.home().resolve().is_relative_to(config.places.project):
        yield t("terms.in_home", path=config.places.project)
    if state.origin.not_kept:
        yield t("terms.not_kept", names=", ".join(state.origin.not_kept))


def _test_warnings(state: State) -> Iterator[str]:
    baseline = [result for result in state.baseline if result.command in state.checks]
    allowed = [test for result in baseline for test in result.allowed]
    if len(baseline) == len(state.checks):
        for name in state.allow_failing[:MAX_TESTS_SHOWN]:
            if not any(is_named(test, name) for test in allowed):
                yield t("terms.no_such_failure", test=name)
    for result in baseline:
        if result.allowed and result.is_cut_short:
            yield t("terms.stops_at_failure", command=result.command)
        if result.tally and result.tally.ran and not result.report:
            yield t("terms.no_report", command=result.command)
    if state.require != "guarded" and not state.checks:
        yield t("terms.nothing_to_prove_by")


def _sandbox_warnings(config: Config, state: State, sandbox: str, outside: str) -> Iterator[str]:
    wants_network = config.settings.goal.sandbox_network
    if sandbox in ("none", "off"):
        if sandbox == "none":
            yield t("terms.no_sandbox")
        if not wants_network:
            yield t("terms.network_stays")
        if state.holdout:
            yield t("terms.holdout_readable")
    elif outside:
        if not wants_network:
            yield t("outside.offline", name=outside)
    elif servers := [server.name for server in config.settings.mcp.servers if server.enabled]:
        yield t("terms.servers_unconfined", names=", ".join(servers))


def _left_in_checkout(config: Config, state: State) -> int:
    """How many changed files the worktree does not have. A goal that has been moved goes by today's."""
    if not state.start.branch:
        return 0
    return count_uncommitted(config.places.of_checkout) if state.moved_onto else state.start.branch.uncommitted
