"""What the user approves in the evening. All that can be refused is refused here, before any model is called."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.record import Record
from nexforge.backlog.sources import Source, read_tickets
from nexforge.backlog.ticket import Ticket, name_from
from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.commands import Terms
from nexforge.config.loading import Config
from nexforge.display.figures import dollars, duration
from nexforge.display.goal_text import cut_to, width_of
from nexforge.goal.service import Goals
from nexforge.providers.endpoint import director_endpoint, require_usable
from nexforge.system.git import git_names


class Plan(Struct, frozen=True):
    """What the user approves."""

    source: Source
    tickets: list[Ticket]
    terms: Terms
    jobs: int
    question: str = ""  # empty if nothing is left to do
    warnings: tuple[str, ...] = ()


def plan_for(earlier: Board, config: Config, given: Terms, jobs: int) -> Plan:
    """`earlier` is the backlog as its last run has left it. Blocking."""
    goals, source = earlier.goals, earlier.record.source
    tickets, warnings = read_tickets(source, config, list(filter(earlier.has_commit, earlier.record.tickets)))
    record = replace(earlier.record, tickets=tickets, terms=_completed(goals, config, given, source), jobs=jobs)
    board = Board(goals, earlier.store, record)
    board.require_not_checked_out()
    for ticket in board.unfinished():
        try:
            Goals.check_terms(config, Terms(text=ticket.text))
        except UserError as error:
            raise UserError(f"{ticket.place}: {error}") from None
        if not ticket.text:
            raise UserError(t("backlog.no_text", place=ticket.place))
    if board.unfinished():
        require_usable(config, director_endpoint(config))
        warnings += _warnings(goals, record)
    return Plan(source, tickets, record.terms, jobs, _question(board), tuple(warnings))


def overridden(stored: Terms, given: Terms) -> Terms:
    values = msgspec.structs.asdict(given)
    return replace(stored, **{name: value for name, value in values.items() if value not in (None, "", [])})


def _question(board: Board) -> str:
    record, terms, unfinished = board.record, board.record.terms, board.unfinished()
    if not unfinished:
        return ""
    lines = [t("backlog.from", source=record.source, branch=record.branch)]
    numbers = {ticket.key: str(number) for number, ticket in enumerate(unfinished, 1)}
    for ticket in unfinished:
        after = [numbers[key] for key in ticket.needs if key in numbers]
        notes = [f"#{ticket.issue}"] if ticket.issue else []
        if board.attempts_at(ticket):
            notes.append(t("backlog.begun" if board.attempt_at(ticket) else "backlog.edited"))
        if after:
            notes.append(t("backlog.after", numbers=listed(after, 6)))
        note = f"  ({'; '.join(notes)})" if notes else ""
        title = ticket.title if ticket.name == name_from(ticket.title) else f"{ticket.name}: {ticket.title}"
        lines.append(f"{numbers[ticket.key]:>4}. {cut_to(title, max(72 - width_of(note), 30))}{note}")
    if done := len(record.tickets) - len(unfinished):
        lines.append(f"      {t('backlog.count_done', count=done)}")
    lines += ["", t("backlog.checks"), *([f"  $ {check}" for check in terms.checks] or [f"  {t('batch.no_checks')}"])]
    if "*" in terms.allow_failing:
        lines.append(f"  {t('backlog.old_failures')}")
    if terms.setup:
        lines.append(t("backlog.setup", command=terms.setup))
    if terms.developer:
        lines.append(t("outside.developer", command=terms.developer))
    budget = dollars(terms.budget_usd) if terms.budget_usd else "∞"
    limits = [t("backlog.budget", budget=budget), t("backlog.jobs", jobs=record.jobs)]
    if record.budget_used:
        limits.insert(1, t("backlog.spent", cost=dollars(record.budget_used)))
    if terms.time_limit:
        limits.append(duration(terms.time_limit))
    return "\n".join([*lines, " · ".join(limits), "", t("batch.question")])


def _completed(goals: Goals, config: Config, given: Terms, source: Source) -> Terms:
    """With no check, the project's own tests guard the branch, and those that fail already may go on failing."""
    terms = given
    if not given.checks and (own := goals.own_test_commands()):
        terms = replace(terms, checks=list(own), allow_failing=list(dict.fromkeys([*given.allow_failing, "*"])))
    if source.label and not terms.checks:
        raise UserError(t("backlog.issues_need_checks"))
    if terms.budget_usd is None:
        terms = replace(terms, budget_usd=config.settings.goal.budget_usd)
    if terms.max_rounds is None:
        terms = replace(terms, max_rounds=config.settings.ui.max_rounds)
    Goals.check_terms(config, terms)
    terms = replace(terms, checks=list(dict.fromkeys(check.strip() for check in terms.checks)))
    return msgspec.convert(msgspec.to_builtins(terms), Terms)  # as it is read back, so that the two compare equal


def _warnings(goals: Goals, record: Record) -> list[str]:
    warnings = []
    if git_names(goals.places.project, "diff", "--name-only", "--ignore-submodules", "HEAD"):
        warnings.append(t("backlog.uncommitted"))
    if program := Goals.outside_program(record.terms.developer):
        warnings.append(t("outside.spending", name=program))
    return warnings
