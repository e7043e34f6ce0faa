"""The tool `apply_patch` in the form that is built into OpenAI's Responses, which its Codex models are trained on.

There a call changes one file, and is an item of its own kind. In a conversation it is stored as any other call.
"""

import re

import msgspec

from nexforge.providers.messages import Block, ToolCall

PATCH_TOOL, PATCH_ITEM = "apply_patch", "apply_patch_call"
AS_BUILT_IN = "tool apply_patch"  # the part that a server may refuse. The tool is then a plain function

_VERBS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
_ONE_FILE = re.compile(
    r"\*\*\* Begin Patch\n\*\*\* (Add|Update|Delete) File: ([^\n]*)\n(.*)\n\*\*\* End Patch", re.DOTALL
)


class Operation(msgspec.Struct):
    type: str = ""
    path: str = ""
    diff: str = ""


def arguments_for(operation: Operation) -> str:
    head = f"*** {_VERBS.get(operation.type, operation.type)} File: {operation.path}"
    return msgspec.json.encode({"input": f"*** Begin Patch\n{head}\n{operation.diff}\n*** End Patch"}).decode()


def as_patch_item(call: ToolCall) -> Block | None:
    """None for any call that cannot have come as such an item."""
    if call.name != PATCH_TOOL:
        return None
    found = _ONE_FILE.fullmatch(str(msgspec.json.decode(call.arguments).get("input")))
    if not found or re.search(r"^\*\*\* (?:\w+ File|Move to):", found[3], re.MULTILINE):
        return None
    kind = next(kind for kind, verb in _VERBS.items() if verb == found[1])
    operation = {"type": kind, "path": found[2]} | ({} if kind == "delete_file" else {"diff": found[3]})
    return {"type": PATCH_ITEM, "call_id": call.id, "status": "completed", "operation": operation}
