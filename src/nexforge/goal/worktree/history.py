"""Which commits of a branch are one goal's to deliver. Goals that follow each other share the branch."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of
from nexforge.goal.output.commit_message import GOAL_TRAILER
from nexforge.goal.worktree.commits import tip_of
from nexforge.system.git import commit_named, git, git_line

MAX_REFLOG_ENTRIES = 2000
RECENT_COMMITS = 200
PICKED_FROM = "(cherry picked from commit {})"

_GOAL = re.compile(rf"^{GOAL_TRAILER}(\w+)$", re.MULTILINE)
_PICKED = re.compile(r"^\(cherry picked from commit (\w+)\)$", re.MULTILINE)


@dataclass(frozen=True)
class BranchCommit:
    id: str
    owner: str  # a goal's id. One that the user made belongs to the goal before it
    is_merge: bool


@dataclass(frozen=True)
class Selection:
    """What a branch lacks of a goal's work."""

    commits: list[BranchCommit]  # oldest first
    is_plain: bool  # merging the last of them brings nothing that must stay away
    dropped: list[str]  # the commits that stay away because the user has dropped them


def commits_on_branch(places: Places) -> list[BranchCommit]:
    """Oldest first."""
    record = record_of(places)
    span = f"{record.base}..{tip_of(places, record.branch)}"
    options = ("--first-parent", "--reverse", "--no-show-signature", "-z", "--format=%H %P%n%B")
    log = git(places.of_checkout.project, "log", *options, span, "--").decode(errors="replace")
    commits, owner = [], next(iter(record.goals), "")
    for entry in filter(None, log.split("\0")):
        commit, *parents = entry.partition("\n")[0].split()
        owner = next((goal for goal in reversed(_GOAL.findall(entry)) if goal in record.goals), owner)
        commits.append(BranchCommit(commit, owner, is_merge=len(parents) > 1))
    return commits


def followers_of(places: Places, goal_id: str) -> tuple[str, ...]:
    goals = record_of(places).goals
    return goals[goals.index(goal_id) + 1 :]


def select_commits(places: Places, goal_id: str, target: str) -> Selection:
    """The goal's and those of the goals before it, for the ref `target`."""
    checkout, base = places.of_checkout.project, record_of(places).base
    on_branch, followers = commits_on_branch(places), followers_of(places, goal_id)
    if not on_branch:
        return Selection([], True, [])
    lacking = _commits_between(checkout, target, on_branch[-1].id) - _picked_into(checkout, target, base)
    dropped = _commits_between(checkout, target, base) | _once_on(checkout, target)
    wanted = [
        each
        for each in on_branch
        if each.id in lacking and each.owner not in followers and (each.owner == goal_id or each.id not in dropped)
    ]
    if not wanted:
        return Selection([], True, [])
    coming_along = _commits_between(checkout, target, wanted[-1].id) - {each.id for each in wanted}
    unwanted = coming_along & (dropped | {each.id for each in on_branch})
    return Selection(wanted, not unwanted, sorted(unwanted & dropped))


def is_merged(places: Places, goal_id: str) -> bool:
    if not (places.worktree and commit_named(places.of_checkout.project, "HEAD")):
        return False
    checkout, record = places.of_checkout.project, record_of(places)
    if record.tip == record.base:
        return False
    # By the trailer, since the commit may have been picked, and its branch may be gone.
    found = git_line(checkout, "rev-list", "-1", f"--grep=^{GOAL_TRAILER}{goal_id}$", f"{record.base}..HEAD", "--")
    return bool(found) or not _commits_between(checkout, "HEAD", record.tip)


def is_committed(places: Places, goal_id: str) -> bool:
    """Of a goal in the checkout: whether one of the last commits there is its own."""
    if places.worktree or not (goal_id and places.repository):
        return False
    with contextlib.suppress(UserError):  # there is no git
        messages = git_line(places.project, "log", f"-{RECENT_COMMITS}", "--format=%B", "--no-show-signature")
        return f"{GOAL_TRAILER}{goal_id}" in messages.split("\n")
    return False


def _commits_between(folder: Path, older: str, newer: str) -> set[str]:
    return set(git_line(folder, "rev-list", f"{older}..{newer}", "--").split())


def _picked_into(folder: Path, target: str, base: str) -> set[str]:
    options = ("--no-show-signature", "--format=%B", "--fixed-strings", "--grep=(cherry picked from commit")
    return set(_PICKED.findall(git_line(folder, "log", *options, f"{base}..{target}", "--")))


def _once_on(folder: Path, target: str) -> set[str]:
    """The commits that this ref has had, and has no more."""
    earlier_tips = git_line(folder, "rev-list", "--walk-reflogs", f"--max-count={MAX_REFLOG_ENTRIES}", target, "--")
    asked = "\n".join([f"^{target}", *earlier_tips.split()]) + "\n"
    return set(git(folder, "rev-list", "--ignore-missing", "--stdin", stdin=asked.encode()).decode().split())
