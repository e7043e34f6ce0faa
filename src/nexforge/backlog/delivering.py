"""Takes a backlog's branch to the user: as a merge, or as a pull request."""

import asyncio

from nexforge.backlog.board import Board
from nexforge.backlog.status import status_of
from nexforge.backlog.text import overview_of
from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.display.blocks import Code, Items
from nexforge.display.markdown import as_markdown
from nexforge.events import Emit, Notice
from nexforge.snapshots.git_hooks import git_with_hooks
from nexforge.system.git import current_branch, git_line, is_ancestor, require_no_operation
from nexforge.system.github import PullRequest, closing_nothing, open_draft, remote_to_push_to
from nexforge.system.programs import find_program


def merge_question(board: Board) -> str:
    """Empty if it would change nothing. Blocking."""
    target = _target(board)
    if is_ancestor(board.project, board.tip, "HEAD") or board.is_in_checkout:
        return ""
    moved = "" if is_ancestor(board.project, "HEAD", board.tip) else t("backlog.base_moved", target=target)
    question = t("next.merge_question", branch=board.record.branch, target=target)
    return "\n".join(filter(None, [_unfinished_warning(board), moved, question]))


async def merge(board: Board, emit: Emit) -> str:
    """The checkout only fast-forwards. If it has moved, the merge is first made and checked in a ticket's worktree."""
    branch, project, target, commit = board.record.branch, board.project, _target(board), board.tip
    head = git_line(project, "rev-parse", "HEAD")
    if is_ancestor(project, commit, head) or board.is_in_checkout:
        return t("next.merged_already", branch=branch, target=target)
    on_branch = {each.goal_id for each in board.commits()}
    landed = [attempt for attempt in board.record.attempts if attempt.goal_id in on_branch]
    if not is_ancestor(project, head, commit):
        goals = filter(None, map(board.goal_of, reversed(landed)))
        if not (goal := next((each for each in goals if each.has_files), None)):
            raise UserError(t("backlog.no_worktree", branch=branch), "not_found")
        emit(Notice(t("next.checking")))
        commit = await goal.try_merge(branch, commit, board.as_it_stands(target, head), emit)
    await finish_in_thread(board.goals.move_checkout, target, head, commit, emit)
    told = [t("next.merged", branch=branch, target=target, commit=git_line(project, "rev-parse", "--short", commit))]
    await finish_in_thread(board.catch_up)
    for attempt in landed:
        if goal := await asyncio.to_thread(board.goal_of, attempt):
            told.append(await finish_in_thread(goal.give_up_worktree))
    return "\n".join(filter(None, [*told, _unfinished_warning(board)]))


def pull_request_question(board: Board) -> str:
    """Blocking."""
    question = t("next.pr_question", branch=board.record.branch, remote=_remote(board))
    return f"{_unfinished_warning(board)}\n{question}".strip()


def open_pull_request(board: Board, config: Config, emit: Emit) -> str:
    """After a drop it replaces what it pushed before, and never what somebody else has pushed. Blocking."""
    record, remote, tip = board.record, _remote(board), board.tip
    is_rewritten = record.pushed and not is_ancestor(board.project, record.pushed, tip)
    is_there = is_rewritten and git_line(board.project, "ls-remote", "--heads", remote, board.ref)
    force = [f"--force-with-lease={board.ref}:{record.pushed}"] if is_there else []
    git_with_hooks(config, emit, "push", "--quiet", "--set-upstream", *force, remote, f"{board.ref}:{board.ref}")
    record.pushed = tip
    board.save()
    opened = open_draft(board.project, remote, _request_for(board), rewrites_body=True)
    return f"{opened}\n{_unfinished_warning(board)}".strip()


def _request_for(board: Board) -> PullRequest:
    """What closes the issues comes first, where no cut of a long text reaches it."""
    record, status = board.record, status_of(board, is_running=False)
    on_branch = {each.goal_id for each in board.commits()}
    landed = [ticket for ticket in status.tickets if ticket.status == "landed" and ticket.id in on_branch]
    closing = "\n".join(f"Closes #{ticket.issue}" for ticket in landed if ticket.issue)
    checks = Items(t("backlog.pass_on_each"), [Code(check) for check in record.terms.checks])
    page = as_markdown([*overview_of(status), checks])
    if record.source.label:
        page = closing_nothing(page)
    title = t("backlog.pr_title", source=record.source.title, count=len(landed))
    return PullRequest(record.branch, record.base_branch, title, f"{closing}\n\n{page}".strip() + "\n")


def _remote(board: Board) -> str:
    if not board.commits():
        raise UserError(t("backlog.nothing_landed", branch=board.record.branch), "not_found")
    if not find_program("gh"):
        raise UserError(t("github.no_gh"), "not_found")
    return remote_to_push_to(board.project)


def _target(board: Board) -> str:
    require_no_operation(board.project)
    if not (target := current_branch(board.project)):
        raise UserError(t("next.on_no_branch"), "git")
    if not board.landed_ids:
        raise UserError(t("backlog.nothing_landed", branch=board.record.branch), "not_found")
    return target


def _unfinished_warning(board: Board) -> str:
    names = [ticket.name for ticket in board.unfinished()]
    return t("backlog.not_landed", names=listed(names, 8)) if names else ""
