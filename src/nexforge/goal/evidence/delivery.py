"""A verdict belongs to one tree. This finds out what may be said of the tree that is committed, merged or pushed.

That tree is given as an overlay: what must be laid over the files on disk to get it.
"""

import asyncio
import functools
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.events import GAIN_WITNESS, CheckStarted, Notice
from nexforge.goal.evidence.checker import GoalChecker, protection_of
from nexforge.goal.machine.state import State
from nexforge.proof.check_result import CheckResult, Objection, result_of
from nexforge.proof.descriptions import failure_text
from nexforge.proof.judging.baseline import as_it_ended
from nexforge.proof.judging.old_tests import OldTests
from nexforge.proof.protection.conventions import is_code
from nexforge.proof.running.check_runner import Run
from nexforge.proof.test_results.report import Report
from nexforge.snapshots.git_base import files_at
from nexforge.snapshots.placing import Content, data_at, parents_of
from nexforge.snapshots.scanning import is_work
from nexforge.snapshots.store import NOW, Difference, Version
from nexforge.snapshots.swap import Overlay
from nexforge.snapshots.taking import Snapshots
from nexforge.system.git import git_names

MAX_NAMED = 8

_SOUNDS_PRIVATE = re.compile(
    r"secret|credential|password|(?<![a-z])local(?![a-z])|\.(?:env|key|pem|p12|pfx)$", re.IGNORECASE
)


class Label(Struct, frozen=True):
    """What is known of one tree. The ending's verdict holds `as_ended`, for the very tree that it was given on."""

    kind: Literal["as_ended", "unchecked", "passing", "failing"]
    keeps_proof: bool = False  # the goal's own files are those that were proved, and its witnesses pass
    failing: tuple[str, ...] = ()
    differing: tuple[str, ...] = ()  # the files in which it is not the tree that was proved


AS_ENDED = Label("as_ended", keeps_proof=True)


class Delivery(Struct, frozen=True):
    """How a tree differs from the files on disk."""

    overlay: dict[str, Content | None]
    addable: tuple[str, ...] = ()  # new source files of the goal's, which it lacks only because git ignores them


def delivery_of(places: Places, tree: str, work: Iterable[tuple[Snapshots, Difference]]) -> Delivery:
    """`work` is what goals have changed there, oldest first. Blocking.

    What git ignores and no goal has touched, such as installed packages and `.env`, is the environment, and stays.
    """
    project, top = places.project, places.repository or places.project
    # Git is asked at the top, since the developer may have made a repository of a project below it.
    prefix = "" if project == top else f"{project.relative_to(top).as_posix()}/"
    differing = files_at(top, tree, _is_work_under(top, prefix), with_repositories=True)
    overlay = {name.removeprefix(prefix): content for name, content in differing.items() if name.startswith(prefix)}
    first_changes: dict[str, tuple[Snapshots, Difference]] = {}
    for snapshots, change in work:
        first_changes.setdefault(change.name, (snapshots, change))
    addable = []
    undecided = [prefix + name for name in first_changes.keys() - overlay.keys()]
    for name in (each.removeprefix(prefix) for each in _ignored_among(top, tree, undecided)):
        snapshots, change = first_changes[name]
        before, now = snapshots.content(change.before), data_at(project / name)
        if change.before and before is not None and before != now:
            overlay[name] = Content(before, change.before.mode)
        elif not change.before and now is not None:
            overlay[name] = None
            if _may_be_added(name, now, snapshots):
                addable.append(name)
    return Delivery(overlay, tuple(addable))


def work_of(state: State, snapshots: Snapshots) -> list[tuple[Snapshots, Difference]]:
    return [(snapshots, change) for change in snapshots.changes_by_agent(state.origin.snapshot, NOW)]


def label_without_a_run(state: State, snapshots: Snapshots, overlay: Overlay) -> Label:
    """The ending's, if this is the tree that was proved. Blocking."""
    if not (state.ending and state.ending.status == "achieved"):
        return Label("unchecked")
    proved_snapshot = state.proved_snapshot or state.snapshot  # an earlier release recorded only the last round's
    if not snapshots.has(proved_snapshot):
        return Label("unchecked")
    now = snapshots.take(protection_of(state, snapshots).watch)
    changed = {each.name for each in snapshots.differences(proved_snapshot, now, with_ignored=True)}
    own = {change.name for _, change in work_of(state, snapshots) if not change.is_ignored}
    changed |= {each.name for each in snapshots.changes_by_agent(proved_snapshot, NOW)}
    differing = sorted(changed - overlay.keys())
    for name, content in overlay.items():
        proved = snapshots.version(name, proved_snapshot, with_backups=True)
        if (snapshots.root / name).is_dir() or not _is_as(content, proved, snapshots):
            differing.append(name)
    if not differing:
        return AS_ENDED
    places = {place for name in own for place in (name, *parents_of(name))}
    return Label("unchecked", places.isdisjoint(differing), differing=tuple(map(snapshots.mask, sorted(differing))))


async def label_adding_if_needed(checker: GoalChecker, delivery: Delivery) -> tuple[Label, tuple[str, ...]]:
    """Also returns the ignored files that must go in too, since the checks fail without them and pass with them."""

    async def label_of(overlay: Overlay) -> Label:
        label = await asyncio.to_thread(label_without_a_run, checker.state, checker.snapshots, overlay)
        return await label_by_checks(checker, overlay, label)

    label = await label_of(delivery.overlay)
    if label.kind == "failing" and delivery.addable:
        overlay = {name: content for name, content in delivery.overlay.items() if name not in delivery.addable}
        if (with_them := await label_of(overlay)).kind != "failing":
            return with_them, delivery.addable
    return label, ()


async def label_by_checks(checker: GoalChecker, overlay: Overlay, label: Label) -> Label:
    """`label` is what is known without a run. No file is protected, since by now the tests are the user's work too."""
    state = checker.state
    if label.kind != "unchecked" or not (state.approved and state.checks):
        return label
    names = listed(label.differing, MAX_NAMED)
    if names:
        checker.emit(Notice(t("next.checking_again", names=names)))
    else:
        checker.emit(Notice(t("next.checking")))
    runs = await run_each(checker, state.checks, overlay)
    if failing := [failure_text(result) for result, _ in runs if not result.passed]:
        return replace(label, kind="failing", keeps_proof=False, failing=tuple(failing))
    return replace(label, kind="passing", keeps_proof=label.keeps_proof and passing_in(runs) >= {*witnesses_of(state)})


async def run_each(checker: GoalChecker, commands: Iterable[str], overlay: Overlay) -> list[tuple[CheckResult, Report]]:
    runs = []
    for command in commands:
        checker.emit(CheckStarted(command))
        result, run = await _run_once(checker, command, overlay)
        runs.append((checker.told(result), run.report or Report()))
    return runs


def passing_in(runs: Iterable[tuple[CheckResult, Report]]) -> set[str]:
    """The checks and the tests, since a witness is one or the other."""
    passing: set[str] = set()
    for result, report in runs:
        passing.update(filter(report.passes, report.tests))
        if result.passed:
            passing.add(result.command)
    return passing


def witnesses_of(state: State) -> tuple[str, ...]:
    """Those that a run of the checks can show."""
    witnesses = state.findings.witnesses if state.findings else ()
    return tuple(each for each in witnesses if not each.startswith(GAIN_WITNESS))


async def _run_once(checker: GoalChecker, command: str, overlay: Overlay) -> tuple[CheckResult, Run]:
    """An allowed failure is excused, and so is a test that was flaky before."""
    state, scope = checker.state, checker.protection.scopes[command]
    start = await asyncio.to_thread(checker.start_report, command)
    old = OldTests.of(checker.terms, result_of(command, state.baseline), start)
    old = old.also_allowing(state.findings.flaky if state.findings else ())
    run = await checker.run(scope, overlay, allowed=old.allowed)
    result = as_it_ended(checker, scope, run)
    if run.report and run.report.failing:
        counted = old.failing_in(run.report)
        result = replace(result, failing=old.listed(counted), failing_count=len(counted))
        if counted and not run.exit_code:  # something has hidden the runner's exit code
            result = replace(result, objection=Objection("unfinished", f"{len(counted)} failed"))
        elif not (counted or run.report.problem):
            result = replace(result, is_excused=run.fails_only_by_tests(scope, old.allowed))
    return result, run


def _is_work_under(top: Path, prefix: str) -> Callable[[str], bool]:
    @functools.cache
    def is_environment(folder: str) -> bool:
        return any((top / folder / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))

    return lambda name: name.startswith(prefix) and is_work(name) and not any(map(is_environment, parents_of(name)))


def _ignored_among(project: Path, tree: str, names: Iterable[str]) -> list[str]:
    """Of names that git has not told apart from the tree: those that the tree lacks all the same."""
    in_tree = set(git_names(project, "ls-tree", "-r", "--name-only", tree))
    return sorted(name for name in names if name not in in_tree and not _is_tracked_inside(project, name, in_tree))


def _is_tracked_inside(project: Path, name: str, in_tree: set[str]) -> bool:
    """By a submodule."""
    folder = next((folder for folder in parents_of(name) if folder in in_tree), None)
    if not (folder and (project / folder).is_dir()):
        return False
    inner_name = name.removeprefix(f"{folder}/")
    return bool(git_names(project / folder, "ls-files", "--recurse-submodules", "--", f":(literal){inner_name}"))


def _may_be_added(name: str, data: bytes, snapshots: Snapshots) -> bool:
    """Never a dot file or one with a secret, which is often why git ignores it, and nothing in another repository."""
    is_elsewhere = any((snapshots.root / folder / ".git").exists() for folder in parents_of(name))
    text = data.decode(errors="replace")
    if is_elsewhere or name.rpartition("/")[2].startswith(".") or snapshots.mask(text) != text:
        return False
    is_private = _SOUNDS_PRIVATE.search(name.rpartition("/")[2])
    return not is_private and (is_code(name) or snapshots.was_written_by_tool(name))


def _is_as(content: Content | None, version: Version | None, snapshots: Snapshots) -> bool:
    if not (content and version):
        return not (content or version)
    return snapshots.content(version) == content.data and not (content.mode ^ version.mode) & stat.S_IXUSR
