"""What a hook has said, by its exit code or by the JSON that it printed, in the form that Claude Code reads."""

from typing import Any

import msgspec
from msgspec import Struct, field

from nexforge.config.settings import HookEvent

_REFUSALS = ("block", "deny", "defer")


class HookAnswer(Struct, frozen=True):
    """What the hooks of one event have said."""

    objection: str = ""
    printed: str = ""  # for the model
    for_user: str = ""
    wants_approval: bool = False
    new_arguments: dict[str, Any] | None = None
    new_output: str | None = None


class _ForEvent(Struct, rename="camel"):
    permission_decision: Any = None
    permission_decision_reason: Any = None
    additional_context: Any = None
    updated_input: dict[str, Any] | None = None
    updated_tool_output: Any = None
    updated_mcp_output: Any = field(default=None, name="updatedMCPToolOutput")


class _Printed(Struct, rename="camel"):
    decision: Any = None
    reason: Any = None
    goes_on: Any = field(default=None, name="continue")
    stop_reason: Any = None
    system_message: Any = None
    permission_decision: Any = None  # where people often put it by mistake
    hook_specific_output: _ForEvent | None = None


def answer_in(printed: str, event: HookEvent, default_reason: str) -> HookAnswer | None:
    """None if it is plain text, or JSON that is no answer."""
    try:
        said = msgspec.json.decode(printed, type=_Printed)
    except (ValueError, RecursionError):
        return None
    if said == _Printed():
        return None
    inner = said.hook_specific_output or _ForEvent()
    decisions = {_text(each).lower() for each in (said.decision, said.permission_decision, inner.permission_decision)}
    reason = _text(inner.permission_decision_reason or said.reason or said.stop_reason)
    context, for_user = _text(inner.additional_context), _text(said.system_message)
    objects = not decisions.isdisjoint(_REFUSALS)
    if event == "turn_end" and said.goes_on is False:  # there an objection would make the model go on
        return HookAnswer(for_user=for_user or reason)
    if event == "turn_end" and context:
        return HookAnswer(reason or context, for_user=for_user)
    if objects or said.goes_on is False:
        return HookAnswer(reason or default_reason, for_user=for_user)
    output = inner.updated_mcp_output if inner.updated_tool_output is None else inner.updated_tool_output
    return HookAnswer(
        printed=context,
        for_user=for_user or (reason if "ask" in decisions else ""),
        wants_approval="ask" in decisions,
        new_arguments=inner.updated_input,
        new_output=None if output is None else _text(output),
    )


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return msgspec.json.encode(value).decode()
