"""The goal's sandbox as a chat uses it: the user can switch it at any time, and a command can ask to leave it."""

import re
import sys
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from nexforge.system.sandbox import NO_NETWORK, NO_WRITE, NO_WRITE_ON_MACOS, Sandbox
from nexforge.tools.builtin import COMMAND_TOOLS, OPS_TOOLS
from nexforge.tools.tool import Tool
from nexforge.tools.workspace import Workspace

LEAVING = "outside_sandbox"  # the argument with which a command asks to leave
_NO_WRITE: re.Pattern[str] = NO_WRITE_ON_MACOS if sys.platform == "darwin" else NO_WRITE


class ChatSandbox:
    """One turn's view of it. `is_on` is read once for each call, so a call runs where it was approved to run."""

    def __init__(self, sandbox: Sandbox, is_on: Callable[[], bool]) -> None:
        self._sandbox, self._is_on = sandbox, is_on
        # The tools' descriptions stay as they are for the turn. The argument works whether or not it is described.
        self._is_described = is_on()

    def parameters_of(self, tool: Tool) -> dict[str, Any]:
        if not (self._is_described and tool in COMMAND_TOOLS):
            return tool.parameters
        return tool.parameters | {"properties": tool.parameters["properties"] | {LEAVING: {"type": "boolean"}}}

    def place(self, tool: Tool, given: dict[str, Any], workspace: Workspace) -> tuple[Workspace, bool]:
        """The workspace for this call, and whether the call leaves the sandbox. Takes that argument out of `given`."""
        wants_out = tool in COMMAND_TOOLS and str(given.pop(LEAVING, False)).lower() == "true"
        if not self._is_on() or tool in OPS_TOOLS:
            return workspace, False
        return (workspace, True) if wants_out else (replace(workspace, sandbox=self._sandbox), False)

    def advice_after(self, output: str) -> str:
        """A refusal is known only by what the refused program prints."""
        if _NO_WRITE.search(output) or (not self._sandbox.network and NO_NETWORK.search(output)):
            return f"\n[The sandbox refused this. If it is needed, run it with {LEAVING}: true, which asks the user.]"
        if path := self._sandbox.shut_path_in(output):
            return f"\n[The sandbox hides {path}. The user can open it with goal.sandbox_readable.]"
        return ""
