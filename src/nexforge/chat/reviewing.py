"""`/review`: the model reads a diff in a context of its own, so that it does not judge by what it meant to write."""

import asyncio
from pathlib import Path

from nexforge.agent.second_context import ask_in_second_context, fitted_to_window
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import fenced
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.conversation import Chat
from nexforge.chat.git_diffs import diff_text, diff_to_files, last_commit, uncommitted_names
from nexforge.events import Notice
from nexforge.providers.messages import AssistantMessage, UserMessage
from nexforge.snapshots.diffs import diff_for_model
from nexforge.snapshots.git_base import base_commit, default_commit
from nexforge.system.git import commit_named, git_line, is_ancestor


async def review(context: CommandContext, branch: str) -> None:
    """The findings join the chat, so that the user can answer "fix the second"."""
    chat, agent = context.chat, context.chat.agent()
    if branch:
        what, diff, is_on_disk = await asyncio.to_thread(_of_branch, chat.workspace.root, branch)
    else:
        (what, diff), is_on_disk = await asyncio.to_thread(_of_chat, chat), True
    if not diff.strip():
        raise UserError(t("review.nothing", what=what))
    context.tell(t("review.begins", what=what))
    if (shown := fitted_to_window(agent, diff)) != chat.workspace.keys.mask(diff):
        context.emit(Notice(t("review.cut"), "warning"))
    task = prompt(
        "review_task",
        what=what,
        asked="" if branch else chat.session.background(chat.client.window.tokens / 20),
        files="" if is_on_disk else prompt("review_elsewhere"),
        diff=fenced(shown, "diff"),
    )
    if isinstance(outcome := await ask_in_second_context(agent, "reviewer", task), TurnFailure):
        raise UserError(outcome.cause)
    chat.add_from_user(UserMessage(f"/review {branch}".strip(), prompt("reviewed", what=what)))
    chat.session.add(AssistantMessage(outcome.text))
    context.show_markdown(outcome.text)


def _of_chat(chat: Chat) -> tuple[str, str]:
    """What this chat has changed, or else all that is not committed."""
    project = chat.workspace.root
    differences = chat.changes.since() if chat.changes.exists else []
    if differences:
        diffs = [diff_for_model(chat.changes.snapshots, each) for each in differences]
        return t("review.of_chat"), "\n".join(diffs)
    if not chat.workspace.places.repository:
        return t("review.of_chat"), ""
    base = last_commit(project)
    return t("review.of_uncommitted"), diff_to_files(project, base, uncommitted_names(project, base))


def _of_branch(project: Path, name: str) -> tuple[str, str, bool]:
    """A branch that the work here builds on is what it is compared with. Any other is itself reviewed."""
    base = base_commit(project, name)  # it refuses a name that is no commit
    named = commit_named(project, name) or commit_named(project, f"origin/{name}") or base
    default = default_commit(project)
    is_here = named == commit_named(project, "HEAD")
    if is_here and default:
        base = base_commit(project, None)
    if is_here or is_ancestor(project, named, "HEAD") or (default and is_ancestor(project, named, default)):
        diff = diff_to_files(project, base, uncommitted_names(project, base))
        return t("review.of_work_since", commit=base[:10]), diff, True
    base = git_line(project, "merge-base", default or "HEAD", named) or base
    return (
        t("review.of_branch", name=name, commit=base[:10]),
        diff_text(project, "--relative", base, named, "--"),
        False,
    )
