"""`/commit`: the model writes the message, and the user says yes to it and to the files."""

import asyncio
import contextlib
import re

from msgspec import Struct

from nexforge.agent.second_context import ask_in_second_context, fitted_to_window
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.conversation import Chat
from nexforge.chat.git_diffs import add, diff_text, diff_to_files, last_commit, uncommitted_names
from nexforge.snapshots.git_hooks import variables_for_hooks
from nexforge.system.git import git, git_line, git_names, require_no_operation
from nexforge.system.git_process import run_git

MAX_DIFF_CHARACTERS, MAX_ASKED_TOKENS = 30_000, 1000  # a message needs the drift of a change, not all of it
MAX_NAMED = 15


class _Selection(Struct, frozen=True):
    """What is to be committed."""

    names: list[str]
    diff: str
    is_staged: bool
    left_out: list[str]


async def commit(context: CommandContext, hints: str) -> None:
    chat = context.chat
    selection = await asyncio.to_thread(_select, chat)
    message = await _write_message(chat, selection.diff, hints)
    branch = await asyncio.to_thread(git_line, chat.workspace.root, "branch", "--show-current")
    question = [message, "", t("commit.files", names=listed(selection.names, MAX_NAMED))]
    if selection.left_out:
        question.append(t("commit.left_out", names=listed(selection.left_out, MAX_NAMED)))
    if chat.workspace.keys.mask(selection.diff) != selection.diff:
        question.append(t("commit.has_secret"))
    if not await context.confirm(t("commit.title", branch=branch or "HEAD"), "\n".join(question), is_wide=True):
        context.tell(t("commit.declined"))
        return
    with contextlib.ExitStack() as stack:
        guard = variables_for_hooks(context.config, context.emit, "commit")
        variables = await finish_in_thread(stack.enter_context, guard)
        await _run_git_commit(chat, selection, message, variables)
    made = await asyncio.to_thread(git_line, chat.workspace.root, "log", "-1", "--format=%h %s")
    context.tell(t("commit.done", commit=made))
    chat.learn(f"The user ran `/commit`, which made the commit {made}", is_busy=False)


def _select(chat: Chat) -> _Selection:
    """What is staged. Else what this chat has changed, and else everything."""
    project = chat.workspace.root
    if not chat.workspace.places.repository:
        raise UserError(t("prove.no_repository", path=project), "git")
    require_no_operation(project)
    base = last_commit(project)
    changed = uncommitted_names(project, base)
    if staged := git_names(project, "diff", "--cached", "--name-only", base, "--"):
        unstaged = git_names(project, "ls-files", "--modified", "--others", "--exclude-standard")
        return _Selection(staged, diff_text(project, "--cached", base, "--"), True, sorted({*unstaged}))
    own = set()
    if chat.changes.exists:
        own = {each.name for each in chat.changes.since()}
    names = [name for name in changed if name in own] or changed
    if not names:
        raise UserError(t("commit.nothing"))
    return _Selection(names, diff_to_files(project, base, names), False, sorted({*changed} - {*names}))


async def _write_message(chat: Chat, diff: str, hints: str) -> str:
    agent = chat.agent()
    task = prompt(
        "commit_task",
        subjects=clip(await asyncio.to_thread(git_line, chat.workspace.root, "log", "-8", "--format=%s"), 2000)
        or "none",
        asked=chat.session.background(MAX_ASKED_TOKENS),
        diff=fenced(fitted_to_window(agent, diff, MAX_DIFF_CHARACTERS), "diff"),
        hints=hints and f"The user says of the message: {hints}",
    )
    if isinstance(outcome := await ask_in_second_context(agent, "commit_writer", task, tools=()), TurnFailure):
        raise UserError(outcome.cause)
    in_block = re.fullmatch(r"(`{3,})\w*\n(.*)\n\1", outcome.text.strip(), re.DOTALL)
    return (in_block[2] if in_block else outcome.text).strip()


async def _run_git_commit(chat: Chat, selection: _Selection, message: str, variables: dict[str, str]) -> None:
    """With the repository's hooks, as the user's own `git commit` would. If it fails, the index is as it was."""
    project, is_made = chat.workspace.root, False
    try:
        if not selection.is_staged:
            await finish_in_thread(add, project, selection.names)
        arguments = ("commit", "--quiet", "--file=-")
        text = f"{message}\n".encode(errors="replace")
        finished = await run_git(chat.workspace, *arguments, variables=variables, stdin=text, hooks=True)
        is_made = finished.exit_code == 0
        if not is_made:
            output = clip(chat.workspace.keys.mask(finished.for_model).strip(), 3000)
            chat.learn(f"The user ran `/commit`, and git refused:\n{fenced(output)}", is_busy=False)
            raise UserError(t("commit.failed", output=output), "git")
    finally:
        if not (is_made or selection.is_staged):
            await finish_in_thread(git, project, "reset", "--quiet", "--", ".")
