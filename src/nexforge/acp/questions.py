"""Questions to the user, as the protocol's permission requests."""

import asyncio

from acp import RequestError, schema

from nexforge.acp.editor import Editor
from nexforge.acp.tool_calls import Call, as_content
from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.text import command_in_one_line, fenced
from nexforge.base.wording import t
from nexforge.chat.approval_question import Choice, choice_lines, choices_for

Options = dict[str, tuple[str, schema.PermissionOptionKind]]  # by id: the words, and the kind

# The other choices need a typed line, for which the protocol has no request.
_KINDS: dict[Choice, schema.PermissionOptionKind] = {"yes": "allow_once", "always": "allow_always", "no": "reject_once"}


async def approve_call(editor: Editor, call: Call, proposal: Proposal) -> Choice:
    """Some editors show nothing but the title, so that has all of a command."""
    lines, choices = choice_lines(proposal), choices_for(proposal)
    options: Options = {choice: (lines[key], _KINDS[choice]) for key, choice in choices.items() if choice in _KINDS}
    if proposal.subject == "edit":
        title, content = call.title, call.diffs or as_content(fenced(proposal.detail, "diff"))
    else:
        title = command_in_one_line(proposal.detail, 4 * len(proposal.detail) + 1)
        question = t(f"app.approve_{proposal.subject}")
        title = title if proposal.subject in ("command", "call") else f"{question} {title}"
        content = [] if title == proposal.detail and len(title) < 80 else as_content(fenced(proposal.detail))
    asked = schema.ToolCallUpdate(**call.fields(title), content=content, status="pending")
    if (chosen := await _choose(editor, asked, options)) is None:
        raise asyncio.CancelledError  # the user has stopped the turn, so the model is not called again
    if chosen != "no":
        call.go_on()
    return next(choice for choice in _KINDS if choice == chosen)


async def ask(editor: Editor, title: str, markdown: str, options: Options) -> str | None:
    """A question that belongs to no tool call. The first option is the yes. None if it was cancelled."""
    call, chosen = Call(editor, title, ""), None
    editor.update(schema.ToolCallStart(**call.fields(), status="pending"))
    try:
        asked = schema.ToolCallUpdate(
            **call.fields(), content=as_content(markdown) if markdown else None, status="pending"
        )
        chosen = await _choose(editor, asked, options)
        return chosen
    finally:
        call.finish(chosen == next(iter(options)), "")


async def _choose(editor: Editor, asked: schema.ToolCallUpdate, options: Options) -> str | None:
    offered = [
        schema.PermissionOption(option_id=name, name=words[:1].upper() + words[1:], kind=kind)
        for name, (words, kind) in options.items()
    ]
    try:
        chosen = await editor.choose(asked, offered)
    except ConnectionError:
        return None
    except (RequestError, ValueError) as error:
        raise UserError(t("editor.cannot_ask", error=command_in_one_line(str(error), 200))) from None
    if chosen is not None and chosen not in options:
        raise UserError(t("editor.cannot_ask", error=t("editor.not_offered", name=chosen[:60])))
    return chosen
