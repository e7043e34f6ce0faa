"""Where each ticket stands: the record, read together with the branch. Its methods block."""

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass

from nexforge.backlog.record import Attempt, Record, Store
from nexforge.backlog.ticket import Ticket
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.goal.service import GOAL_TRAILER, Branch, Goal, Goals
from nexforge.system.git import commit_named, current_branch, git, git_line, is_ancestor

_GOAL_TRAILER = re.compile(rf"^ *{GOAL_TRAILER}(\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class BranchCommit:
    id: str
    goal_id: str  # empty for one of the user's


class Board:
    """One backlog. Whoever changes it holds the store's lock."""

    def __init__(self, goals: Goals, store: Store, record: Record) -> None:
        self.goals, self.store, self.record = goals, store, record
        self.project = goals.places.project
        self.tickets = {ticket.key: ticket for ticket in record.tickets}
        self._attempts: defaultdict[str, list[Attempt]] = defaultdict(list)
        for attempt in record.attempts:
            self._attempts[attempt.key].append(attempt)
        self.landed_ids: set[str] = set()
        self.read_branch()

    # The tickets

    def attempts_at(self, ticket: Ticket) -> list[Attempt]:
        return self._attempts[ticket.key]

    def attempt_at(self, ticket: Ticket) -> Attempt | None:
        """The one for its text as it now stands, unless the work for another text has landed since."""
        digest = ticket.digest
        latest_first = self.attempts_at(ticket)[::-1]
        landed = next((each for each in latest_first if each.goal_id in self.landed_ids), None)
        if ticket.is_gone and landed:
            return landed
        found = next((each for each in latest_first if each.digest == digest or each is landed), None)
        return found if found and found.digest == digest else None

    def add(self, attempt: Attempt) -> None:
        self.record.attempts.append(attempt)
        self._attempts[attempt.key].append(attempt)
        self.save()

    def goal_of(self, attempt: Attempt | None) -> Goal | None:
        """None if it never began, or the user has deleted it."""
        try:
            return self.goals.get(attempt.goal_id) if attempt else None
        except UserError as error:
            if error.cause != "not_found":
                raise
            return None

    def has_landed(self, ticket: Ticket) -> bool:
        attempt = self.attempt_at(ticket)
        return bool(attempt and attempt.goal_id in self.landed_ids)

    def has_commit(self, ticket: Ticket) -> bool:
        """For this text of it, or for an earlier one."""
        return any(attempt.goal_id in self.landed_ids for attempt in self.attempts_at(ticket))

    def lacking(self, ticket: Ticket) -> list[Ticket]:
        return [self.tickets[key] for key in ticket.needs if not self.has_landed(self.tickets[key])]

    def with_followers(self, keys: set[str]) -> list[Ticket]:
        """These tickets, and all that need them."""
        keys = set(keys)
        for ticket in self.record.tickets:  # each comes after those that it needs
            if keys.intersection(ticket.needs):
                keys.add(ticket.key)
        return [ticket for ticket in self.record.tickets if ticket.key in keys]

    def dropped_keys(self) -> set[str]:
        dropped = self.record.dropped
        keys = {key for key, ticket in self.tickets.items() if key in dropped and dropped[key] == ticket.digest}
        return {ticket.key for ticket in self.with_followers(keys) if not self.has_landed(ticket)}

    def unfinished(self) -> list[Ticket]:
        dropped = self.dropped_keys()
        return [each for key, each in self.tickets.items() if not (key in dropped or self.has_landed(each))]

    def save(self) -> None:
        self.store.save(self.record)

    # The branch

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.record.branch}"

    @property
    def tip(self) -> str:
        if not (tip := commit_named(self.project, self.ref)):
            raise UserError(t("backlog.branch_gone", branch=self.record.branch), "not_found")
        return tip

    def commits(self) -> list[BranchCommit]:
        """Oldest first."""
        return [BranchCommit(commit, goal_ids[-1] if goal_ids else "") for commit, goal_ids in self._log(self.ref)]

    def read_branch(self) -> None:
        """Once it has been deleted, the user's own branch tells what they have merged."""
        if commit_named(self.project, self.ref):
            found = {commit.goal_id for commit in self.commits() if commit.goal_id}
        else:
            found = self._goals_in_checkout()
        self.landed_ids = found.union(self.record.merged)

    def as_it_stands(self, name: str = "", tip: str = "") -> Branch:
        """With all that must pass on it. `name` and `tip` are of another branch that is to take its work."""
        on_branch = self.landed_ids.difference(self.record.merged)
        landed = {each.goal_id: each.shown for each in self.record.attempts if each.goal_id in on_branch}
        return Branch(name or self.record.branch, tip or self.tip, self.record.terms.checks, landed)

    @property
    def is_in_checkout(self) -> bool:
        """Whether the branch that the user is on has all of it, even if squashed or rebased."""
        if current_branch(self.project) in ("", self.record.branch):
            return False
        if is_ancestor(self.project, self.ref, "HEAD"):
            return True
        goal_ids = {commit.goal_id for commit in self.commits()}
        return bool(goal_ids) and goal_ids <= self._goals_in_checkout()

    def move_branch(self, new: str, old: str) -> None:
        """In one step, and only from where it was. An empty `old` makes it."""
        self.require_not_checked_out()
        git(self.project, "update-ref", "-m", "nexforge backlog", self.ref, new, old)

    def require_not_checked_out(self) -> None:
        """The files there would no longer be those of its last commit."""
        if git_line(self.project, "for-each-ref", "--format=%(worktreepath)", self.ref):
            raise UserError(t("backlog.checked_out", branch=self.record.branch), "git")

    def catch_up(self) -> None:
        """A branch that is new, merged or deleted begins at the checkout's last commit."""
        with contextlib.suppress(OSError):  # of a git that was killed
            (self.project / git_line(self.project, "rev-parse", "--git-path", f"{self.ref}.lock")).unlink()
        self.require_not_checked_out()
        record, tip = self.record, commit_named(self.project, self.ref)
        if tip and not self.is_in_checkout:
            return
        for ticket in filter(self.has_landed, record.tickets):
            for attempt in self.attempts_at(ticket):
                attempt.is_merged = True
        head = git_line(self.project, "rev-parse", "HEAD")
        record.merged, record.start, record.base_branch = sorted(self.landed_ids), head, current_branch(self.project)
        self.save()
        self.move_branch(head, tip or "")

    def _goals_in_checkout(self) -> set[str]:
        return {goal_id for _, goal_ids in self._log("HEAD") for goal_id in goal_ids}

    def _log(self, ref: str) -> list[tuple[str, list[str]]]:
        """Each commit, with the ids of this backlog's goals that it names. A squashed merge names several."""
        known = {attempt.goal_id for attempt in self.record.attempts}
        log = git_line(self.project, "log", "--reverse", "-z", "--format=%H%n%B", f"{self.record.start}..{ref}", "--")
        entries = (entry.replace("\r", "").partition("\n") for entry in log.split("\0") if entry)
        return [
            (commit, [each for each in _GOAL_TRAILER.findall(text) if each in known]) for commit, _, text in entries
        ]
