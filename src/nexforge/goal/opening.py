"""Starting a goal, and picking one up again. Either gives a runner that holds the project's lock."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.config.trust import trust_of
from nexforge.errors import UserError
from nexforge.events import Emit, Notice
from nexforge.extensions.registry import Extensions
from nexforge.goal.machine import facts
from nexforge.goal.proof.discovery import own_test_commands
from nexforge.goal.proof.protection import read_from_project
from nexforge.goal.proof.sandbox import sandbox_for
from nexforge.goal.record import Record
from nexforge.goal.report.receipt import RECEIPT_FILES
from nexforge.goal.roles.outside import checked_developer
from nexforge.goal.roles.plan_file import read_plan
from nexforge.goal.runner import MAX_TEXT_CHARACTERS, Runner
from nexforge.goal.store.archive import archive_to_reopen
from nexforge.goal.store.journal import JOURNAL, replay
from nexforge.goal.store.lock import Slot
from nexforge.goal.terms import check_named, require_developer
from nexforge.providers.endpoint import director_endpoint, require_usable
from nexforge.storage import write_atomically
from nexforge.wording import t


def start_goal(
    config: Config,
    emit: Emit,
    text: str,
    terms: facts.TermsSet = facts.NO_TERMS,
    *,
    max_rounds: int,
    approved: bool = False,
    extensions: Extensions | None = None,
) -> Runner:
    text, earlier = read_plan(config.keys.mask(text.strip()))
    if not text:
        raise UserError(t("goal.empty"))
    settings, root = config.settings.goal, config.places.project
    if terms.developer is None:
        terms = replace(terms, developer=checked_developer(settings.developer_command, config.keys) or None)
    require_developer(config, terms.developer or "")
    with _opening(config, emit, text) as slot:
        if slot.is_kept:
            ending = replay(slot.folder).ending
            if not ending or ending.status == "paused":
                raise UserError(t("goal.paused_here"))
            slot.archive(ending.status)  # it ended, and was killed before the move
        config.places.make_local()
        budget = settings.budget_usd if terms.budget_usd is None else terms.budget_usd
        off_peak = settings.off_peak if terms.off_peak is None else terms.off_peak
        start = facts.Started(
            facts.JOURNAL_VERSION,
            os.urandom(8).hex(),
            text,
            terms.checks,
            max_rounds,
            approved,
            replace(terms, checks=(), budget_usd=budget, stall_rounds=settings.stall_rounds, off_peak=off_peak or None),
            survey=() if terms.checks else own_test_commands(root, functools.partial(read_from_project, root)),
            earlier=earlier,
        )
        slot.mark_as_run_here(start.id)  # first, or a kill would leave a goal that looks like a stranger's
        write_atomically(slot.folder / JOURNAL, config.keys.mask_json(msgspec.json.encode(start)) + b"\n")
        try:
            return _runner(config, slot, emit, extensions)
        except UserError:
            shutil.rmtree(slot.folder, ignore_errors=True)  # it never began
            raise


def resume_goal(
    config: Config,
    emit: Emit,
    message: str = "",
    terms: facts.TermsSet = facts.NO_TERMS,
    *,
    archive: str | None = None,
    max_rounds: int | None = None,
    can_ask: bool = True,
    extensions: Extensions | None = None,
) -> Runner:
    """Continues the kept goal, or else reopens an archive. `can_ask` is whether a plan could get its approval."""
    with _opening(config, emit, message) as slot:
        if slot.is_kept and archive:
            raise UserError(t("goal.paused_here"))
        folder = slot.folder if slot.is_kept else archive_to_reopen(config.places, archive)
        state = replay(folder)
        if not (slot.was_run_here(state.start.id) or trust_of(config.places).folder):
            raise UserError(t("trust.foreign_goal"))
        if not (can_ask or state.approved or state.start.approved_in_advance):
            raise UserError(t("cli.needs_yes"))
        require_developer(config, state.developer if terms.developer is None else terms.developer)
        terms = replace(terms, dropped_checks=tuple(check_named(state, typed) for typed in terms.dropped_checks))
        is_asked_for = bool(message.strip()) or terms != facts.NO_TERMS or max_rounds is not None
        # It ended and was killed before the move. That ending is what the user has yet to see.
        only_concludes = slot.is_kept and state.ending and state.ending.status != "paused" and not is_asked_for
        if folder != slot.folder:
            shutil.rmtree(slot.folder, ignore_errors=True)  # at most the draft of a journal that was never begun
            folder.rename(slot.folder)
            emit(Notice(t("goal.reopened", name=folder.name)))
        for name in RECEIPT_FILES if not slot.folder.is_symlink() else ():
            (slot.folder / name).unlink(missing_ok=True)

        runner = _runner(config, slot, emit, extensions)
        if only_concludes:
            return runner
        if config.settings.goal.stall_rounds != state.stall_rounds:
            terms = replace(terms, stall_rounds=config.settings.goal.stall_rounds)
        if terms != facts.NO_TERMS:
            runner.record(terms)
        if max_rounds is not None:
            runner.set_max_rounds(max_rounds)
        runner.record(facts.Resumed())
        if message.strip():
            runner.say(message)
        return runner


def _runner(config: Config, slot: Slot, emit: Emit, extensions: Extensions | None) -> Runner:
    record = Record(slot, config.keys, lambda text: emit(Notice(text, "warning")))
    try:
        return Runner(config, slot, record, emit, extensions)
    except UserError:
        record.close()
        raise


@contextlib.contextmanager
def _opening(config: Config, emit: Emit, text: str) -> Iterator[Slot]:
    """All that can be refused is refused before anything is moved or written."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UserError(t("turn.message_too_long", limit=f"{MAX_TEXT_CHARACTERS:,}"))
    if config.places.project.parent == config.places.project:
        raise UserError(t("goal.in_root", path=config.places.project))
    require_usable(config, director_endpoint(config))
    sandbox_for(config)
    slot = Slot(config.places)
    try:
        slot.claim()
        for told in slot.recovered:
            emit(Notice(told, "warning"))
        yield slot
    except BaseException as error:
        slot.release()
        if isinstance(error, OSError):
            raise UserError(t("file.unwritable", path=error.filename or slot.folder, error=error.strerror)) from None
        raise
