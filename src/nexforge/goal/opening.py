"""Starting a goal, and picking one up again. Either gives a runner that holds the project's lock."""

import contextlib
import functools
import os
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.storage import discard, write_atomically
from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.commands import Terms
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.trust import trust_of
from nexforge.config.worktrees import record_of, update_record
from nexforge.events import Notice
from nexforge.goal.branch_keeping import keep_on_branch
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import State
from nexforge.goal.output.events import result_for
from nexforge.goal.output.receipt_files import RECEIPT_FILES
from nexforge.goal.record import Record
from nexforge.goal.recovery import lock_and_recover
from nexforge.goal.requirement_terms import first_requirements, known_requirements, require_known
from nexforge.goal.roles.outside import checked_developer
from nexforge.goal.roles.plan_file import read_plan
from nexforge.goal.runner import Runner, RunSetup
from nexforge.goal.store.archive import archive_named, archive_to_reopen, changing_archive
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import JOURNAL, replay
from nexforge.goal.store.lock import GoalLock
from nexforge.goal.stored import archive_kept_goal, settle_number
from nexforge.goal.terms import (
    check_named,
    checked_terms,
    proof_time_of,
    require_developer,
    require_fitting_measure,
    require_short_enough,
)
from nexforge.goal.worktree.applying import require_clean
from nexforge.goal.worktree.commits import take_branch
from nexforge.goal.worktree.creating import check_out_files, count_uncommitted, create_worktree
from nexforge.goal.worktree.removing import remove_abandoned_worktrees, remove_worktree
from nexforge.proof.protection.protected_files import read_from_project
from nexforge.proof.running.sandbox import sandbox_for
from nexforge.proof.test_runners import own_test_commands
from nexforge.providers.endpoint import director_endpoint, require_usable
from nexforge.snapshots.placing import move

MAX_INHERITED_CHARACTERS = 6000  # of the previous goal's text, of its plan and of its report


def new_worktree(setup: RunSetup, given: Terms, ticket: facts.Ticket | None) -> Places:
    """Blocking. All that would keep the goal from starting is refused first."""
    text = _first_fact(setup, given, None, ticket).goal
    _require_runnable(setup.config)
    remove_abandoned_worktrees(setup.config.places)
    places = create_worktree(setup.config.places, text, ticket)
    try:
        check_out_files(places)
    except UserError:
        remove_worktree(places)
        raise
    return places


def start_goal(
    setup: RunSetup, given: Terms, previous: State | None = None, ticket: facts.Ticket | None = None
) -> Runner:
    """`previous` is the goal that this one follows up."""
    config, folder = setup.config, GoalFolder(setup.config.places)
    start = _first_fact(setup, given, previous, ticket)
    if previous:
        _require_own(setup, previous)
        start = _following(previous, start, given)
    with _locking(setup) as lock:
        if folder.has_goal:
            kept = replay(folder.path)
            ending = kept.ending
            if not ending or ending.status == "paused":
                raise UserError(t("goal.paused_here"), "goal_paused")
            with contextlib.closing(Record(config.places, config.keys)) as record:  # it was killed before the move
                settle_number(config.places, record)
            keep_on_branch(config.places, kept)
            archive_kept_goal(config.places, ending.status)
        config.places.make_local()
        if not start.checks:
            read = functools.partial(read_from_project, config.places.project)
            start = replace(start, survey=own_test_commands(config.places.as_commands_see(config.places.project), read))
        if config.places.worktree:
            start = _on_branch(setup, start, is_new=not previous)
        folder.mark_as_run_here(start.id)  # first, or a kill would leave a goal that looks like a stranger's
        write_atomically(folder.path / JOURNAL, config.keys.mask_json(msgspec.json.encode(start)) + b"\n")
        if config.places.worktree:
            update_record(config.places, starter=None)
        try:
            return _runner(setup, lock)
        except UserError:
            discard(folder.path)  # it never began
            raise


def resume_goal(
    setup: RunSetup,
    given: Terms,
    message: str,
    archive: str | None,
    can_ask: bool = True,
    moved: facts.Moved | None = None,
) -> Runner:
    """Continues the kept goal, or else reopens an archive. `can_ask` is whether a plan could get its approval.

    One that is to be `moved` is reopened even if it was achieved.
    """
    config, folder = setup.config, GoalFolder(setup.config.places)
    if given.text:
        raise UserError(t("goal.text_on_resume"))
    terms = checked_terms(config, given)
    require_short_enough(message)
    with _locking(setup) as lock:
        if folder.has_goal and archive:
            raise UserError(t("goal.paused_here"), "goal_paused")
        source = folder.path
        if moved and archive:
            require_clean(config.places)
            source = archive_named(config.places, archive)
        elif not folder.has_goal:
            source = archive_to_reopen(config.places, archive)
        state = replay(source)
        _require_resumable(setup, state, terms, can_ask)
        terms = replace(terms, dropped_checks=tuple(check_named(state, typed) for typed in terms.dropped_checks))
        asks_for_more = bool(message.strip()) or terms != facts.NO_TERMS or given.max_rounds is not None
        was_killed_before_archiving = folder.has_goal and state.ending and state.ending.status != "paused"
        if config.places.worktree:
            take_branch(config.places, state.start.id)
        if source != folder.path:
            discard(folder.path)  # at most the draft of a journal that was never begun
            with changing_archive(config.places, source):
                move(source, folder.path)
            setup.emit(Notice(t("goal.reopened", name=source.name)))
        if not folder.path.is_symlink():
            for name in RECEIPT_FILES:
                (folder.path / name).unlink(missing_ok=True)
        runner = _runner(setup, lock)
        if moved:
            runner.record(moved)
        if was_killed_before_archiving and not asks_for_more:  # that ending is what the user has yet to see
            return runner
        if config.settings.goal.stall_rounds != state.stall_rounds:
            terms = replace(terms, stall_rounds=config.settings.goal.stall_rounds)
        if terms != facts.NO_TERMS:
            runner.record(terms)
        if given.max_rounds is not None:
            runner.record(facts.LimitSet(given.max_rounds))
        runner.record(facts.Resumed())
        if message.strip():
            runner.say(message, is_answer=bool(state.ending and state.ending.cause == "blocked"))
        return runner


def _first_fact(setup: RunSetup, given: Terms, previous: State | None, ticket: facts.Ticket | None) -> facts.Started:
    """The user's terms, completed from the settings."""
    config, settings = setup.config, setup.config.settings.goal
    terms = checked_terms(config, given)
    require_fitting_measure(terms, None)
    text, plan = config.keys.mask(given.text.strip()), None
    if not ticket:  # a plan can bring checks, and nobody approves a ticket's
        text, plan = read_plan(text)
    if not text:
        raise UserError(t("goal.empty"))
    if terms.developer is None:
        terms = replace(terms, developer=checked_developer(settings.developer_command, config.keys) or None)
    require_developer(config, terms.developer or "")
    require_short_enough(text)
    requirements = first_requirements(text, previous)
    require_known(terms.waived, requirements)
    budget = settings.budget_usd if terms.budget_usd is None else terms.budget_usd
    off_peak = settings.off_peak if terms.off_peak is None else terms.off_peak
    terms = replace(terms, require=terms.require or settings.require, proof_time=proof_time_of(config, terms) or None)
    return facts.Started(
        version=facts.JOURNAL_VERSION,
        id=ticket.id if ticket else os.urandom(8).hex(),
        goal=text,
        checks=terms.checks,
        max_rounds=config.settings.ui.max_rounds if given.max_rounds is None else given.max_rounds,
        approved_in_advance=setup.approved,
        terms=replace(
            terms, checks=(), budget_usd=budget, stall_rounds=settings.stall_rounds, off_peak=off_peak or None
        ),
        earlier=plan,
        requirements=requirements,
        ticket=ticket,
    )


def _following(previous: State, start: facts.Started, given: Terms) -> facts.Started:
    """With the previous goal's checks, and the user's terms that give those their meaning."""
    texts = (clip(text, MAX_INHERITED_CHARACTERS) for text in (previous.start.goal, previous.plan, previous.report))
    goal, plan, report = texts
    checks = previous.checks if previous.approved else previous.user_checks  # nobody approved the director's
    still_failing = [test for result in previous.latest or previous.baseline for test in result.allowed]
    terms = replace(
        start.terms,
        rules=(*(replace(rule, snapshot=0) for rule in previous.rules if rule.by_user), *start.terms.rules),
        allow_failing=(*still_failing, *start.terms.allow_failing),
        junit=(*previous.junit, *start.terms.junit),
        holdout=start.terms.holdout or previous.holdout,
        require=given.require or previous.require,
    )
    known = facts.PreviousGoal(previous.start.id, goal, result_for(previous).status, plan, report)
    return replace(start, checks=tuple(dict.fromkeys([*checks, *start.checks])), terms=terms, previous=known)


def _on_branch(setup: RunSetup, start: facts.Started, is_new: bool) -> facts.Started:
    config, places = setup.config, setup.config.places
    take_branch(places, start.id)
    record = record_of(places)
    branch = facts.Branch(record.branch, record.base_branch or record.base[:10], count_uncommitted(places.of_checkout))
    terms = start.terms
    if is_new and terms.setup is None and config.settings.goal.setup:
        terms = replace(terms, setup=checked_terms(config, Terms(setup=config.settings.goal.setup)).setup)
    return replace(start, branch=branch, terms=terms)


def _require_own(setup: RunSetup, state: State) -> None:
    places = setup.config.places
    if not (GoalFolder(places).was_run_here(state.start.id) or trust_of(places.of_checkout).folder):
        raise UserError(t("trust.foreign_goal"), "untrusted")


def _require_resumable(setup: RunSetup, state: State, terms: facts.TermsSet, can_ask: bool) -> None:
    _require_own(setup, state)
    require_fitting_measure(terms, state)
    require_known(terms.waived, known_requirements(state))
    if not (can_ask or state.approved or state.start.approved_in_advance):
        raise UserError(t("cli.needs_yes"), "needs_approval")
    developer = state.developer if terms.developer is None else terms.developer
    require_developer(setup.config, developer)


def _runner(setup: RunSetup, lock: GoalLock) -> Runner:
    record = Record(lock.places, setup.config.keys, lambda text: setup.emit(Notice(text, "warning")))
    try:
        return Runner(setup, lock, record)
    except UserError:
        record.close()
        raise


def _require_runnable(config: Config) -> None:
    if config.places.project.parent == config.places.project:
        raise UserError(t("goal.in_root", path=config.places.project))
    require_usable(config, director_endpoint(config))
    sandbox_for(config)


@contextlib.contextmanager
def _locking(setup: RunSetup) -> Iterator[GoalLock]:
    """The lock stays held unless the block fails. All that can be refused is refused before anything is written."""
    config = setup.config
    _require_runnable(config)
    lock = GoalLock(config.places)
    try:
        for told in lock_and_recover(lock):
            setup.emit(Notice(told, "warning"))
        yield lock
    except BaseException as error:
        lock.release()
        if isinstance(error, OSError):
            path = error.filename or GoalFolder(config.places).path
            raise UserError(t("file.unwritable", path=path, error=error.strerror), "unwritable") from None
        raise
