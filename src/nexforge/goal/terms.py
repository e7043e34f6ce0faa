"""The terms of a goal: checked as the user gives them, and put together for approval."""

import re
from collections.abc import Sequence
from pathlib import Path

from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.events import TermsShown
from nexforge.figures import parse_dollars, parse_duration
from nexforge.goal.machine.facts import Rule, TermsSet
from nexforge.goal.machine.state import State
from nexforge.goal.proof.holdout import holdout_at
from nexforge.goal.proof.pipes import warning_about
from nexforge.goal.proof.protection import matches
from nexforge.goal.proof.sandbox import sandbox_state
from nexforge.goal.report.events import progress_of
from nexforge.goal.roles.off_peak import has_peak_hours
from nexforge.goal.roles.outside import checked_developer, outside_command
from nexforge.providers.endpoint import developer_endpoint, director_endpoint, require_usable
from nexforge.providers.prices import is_priced
from nexforge.tools.sandbox import available_sandbox
from nexforge.wording import t

MAX_TERMS = 200  # checks, and globs, given at one time
MAX_GLOB_CHARACTERS = 1000
MAX_CHECK_CHARACTERS = 10_000

# What can be typed at approval, each with its argument as the help shows it.
AMENDMENTS = {
    "check": "CMD",
    "uncheck": "N",
    "baseline": "",
    "protect": "GLOB",
    "unprotect": "GLOB",
    "holdout": "DIR",
    "budget": "USD",
    "time": "8h",
    "sandbox": "on|off",
    "off-peak": "on|off",
    "developer": "NAME",
}


def checked_terms(
    config: Config,
    checks: Sequence[str] = (),
    globs: Sequence[tuple[str, bool]] = (),
    holdout: str | None = None,
    budget_usd: float | None = None,
    time_limit: float | None = None,
    dropped_checks: Sequence[str] = (),
    off_peak: bool | None = None,
    developer: str | None = None,
) -> TermsSet:
    """Each of `globs` comes with whether it protects. The later one wins."""
    if not all(command.strip() for command in checks):
        raise UserError(t("goal.empty_check"))
    require_within_limits(checks, len(globs))
    if any(config.keys.mask(text) != text for text in (*checks, *(glob for glob, _ in globs))):
        raise UserError(t("goal.key_in_check"))
    rules = []
    for typed, protects in globs:
        if not (glob := plain_glob(typed, config.places)):
            raise UserError(t("terms.bad_glob", glob=typed[:80]))
        rules.append(Rule(glob, protects, by_user=True))
    return TermsSet(
        checks=tuple(dict.fromkeys(command.strip() for command in checks)),
        dropped_checks=tuple(dropped_checks),
        rules=tuple(rules),
        holdout=None if holdout is None else holdout_at(config.places, holdout),
        budget_usd=budget_usd,
        time_limit=time_limit,
        off_peak=off_peak,
        developer=None if developer is None else checked_developer(developer, config.keys),
    )


def require_developer(config: Config, developer: str) -> None:
    """An outside one has its program, and our own its key."""
    if outside := outside_command(developer):
        outside.program(config.places.project)
    else:
        require_usable(config, developer_endpoint(config))


def require_within_limits(checks: Sequence[str], globs: int = 0) -> None:
    if max(len(checks), globs) > MAX_TERMS or any(len(command) > MAX_CHECK_CHARACTERS for command in checks):
        raise UserError(t("terms.too_many", count=MAX_TERMS, limit=f"{MAX_CHECK_CHARACTERS:,}"))


def typed_terms(config: Config, state: State, name: str, argument: str) -> TermsSet:
    """One of `AMENDMENTS`."""
    argument = argument.strip()
    unquoted = re.sub(r"""^(["'`])([^"'`]*)\1$""", r"\2", argument)
    is_on, is_switch = argument.lower() == "on", AMENDMENTS[name] == "on|off"
    if bool(argument) != bool(AMENDMENTS[name]) or (is_switch and argument.lower() not in ("on", "off")):
        raise UserError(t("terms.usage", usage=f"/{name} {AMENDMENTS[name]}".strip()))
    match name:
        case "check":
            return checked_terms(config, checks=[unquoted])
        case "uncheck":
            return TermsSet(dropped_checks=(check_named(state, unquoted),))
        case "protect" | "unprotect":
            return checked_terms(config, globs=[(unquoted, name == "protect")])
        case "holdout":
            return checked_terms(config, holdout=unquoted)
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
            terms = checked_terms(config, developer=unquoted)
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


def plain_glob(typed: str, places: Places) -> str:
    """As in `.gitignore`, with `/` for either slash. Empty if it is no glob."""
    glob = typed.strip().replace("\\", "/").removeprefix(places.project.as_posix())
    glob = "*" if glob in (".", "./", "**") else glob.removeprefix(".") if glob.startswith("./") else glob
    if len(glob) > MAX_GLOB_CHARACTERS or glob.count("*") > 10 or glob[:1] in "!#" or ".." in glob.split("/"):
        return ""
    try:
        matches(glob, "a")
    except (ValueError, re.error):
        return ""
    return glob


def terms_shown(config: Config, state: State) -> TermsShown:
    sandbox = sandbox_state(config, state)
    is_confined, goal = sandbox not in ("none", "off"), config.settings.goal
    used = [director_endpoint(config), *([] if state.developer else [developer_endpoint(config)])]
    endpoints = {each.model: each for each in used}
    unpriced = [name for name, each in endpoints.items() if not (each.free or is_priced(name, config.settings.models))]
    warnings = [t("terms.unpriced", model=name) for name in unpriced if state.budget_usd]
    warnings += [t("terms.unmatched", glob=glob) for glob in state.origin.unmatched]
    warnings += filter(None, map(warning_about, state.checks))
    if Path.home().resolve().is_relative_to(config.places.project):
        warnings.append(t("terms.in_home", path=config.places.project))
    if state.origin.not_kept:
        warnings.append(t("terms.not_kept", names=", ".join(state.origin.not_kept)))
    off_peak = state.off_peak and has_peak_hours(config, state)
    warnings += [t("terms.no_peak_hours")] * (state.off_peak and not off_peak)
    outside = outside_command(state.developer, is_confined)
    if outside:
        warnings.append(t("outside.spending", name=outside.name))
        warnings += [t("outside.offline", name=outside.name)] * (is_confined and not goal.sandbox_network)
    if not is_confined:
        warnings += [t("terms.no_sandbox")] * (sandbox == "none")
        warnings += [t("terms.network_stays")] * (not goal.sandbox_network)
        warnings += [t("terms.holdout_readable")] * bool(state.holdout)
    elif not outside and (servers := [server.name for server in config.settings.mcp.servers if server.enabled]):
        warnings.append(t("terms.servers_unconfined", names=", ".join(servers)))
    return TermsShown(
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
        network=goal.sandbox_network or not is_confined,
        warnings=tuple(warnings),
        needs_approval=not state.approved,
        off_peak=off_peak,
        developer=outside.line if outside else "",
    )
