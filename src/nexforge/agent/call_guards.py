"""What a team's rules and the hooks say of one tool call, before it runs and after."""

import asyncio
from typing import Any

from msgspec import Struct

from nexforge.events import Role
from nexforge.system.claude_calls import as_claude_calls
from nexforge.system.hooks import Hooks
from nexforge.tools.chat_sandbox import LEAVING
from nexforge.tools.patching import plain_calls
from nexforge.tools.tool import Tool, ToolError
from nexforge.tools.workspace import Workspace, refuse_if_denied


class GuardedCall(Struct):
    """One call. A hook may change its `arguments`, or want the user to be asked whatever the mode."""

    tool: Tool
    arguments: dict[str, Any]  # as the model gave them
    role: Role
    workspace: Workspace
    hooks: Hooks | None
    must_ask: bool = False
    remarks: list[str] = []  # of hooks, for the model

    @property
    def own_arguments(self) -> dict[str, Any]:
        """Without the one that is for the sandbox."""
        return {name: value for name, value in self.arguments.items() if name != LEAVING}

    @property
    def has_hooks_after(self) -> bool:
        return any(self.hooks and self.hooks.of("after_tool", name) for name, _ in self._plain_calls)

    async def clear(self) -> None:
        """Raises `ToolError` if a rule or a hook refuses it."""
        await self._apply_rules()
        for name, arguments in self._plain_calls if self.hooks else ():
            assert self.hooks
            answer = await self.hooks.run("before_tool", self._details(name, arguments), name)
            objection = answer.objection
            if answer.new_arguments is not None and name != self.tool.name:
                objection = f"It wants {name} with these arguments instead: {answer.new_arguments}"
            if objection:
                raise ToolError(f"A hook of the user's refused this call. Do not try it another way.\n{objection}")
            self.must_ask |= answer.wants_approval
            self.remarks.append(answer.printed)
            if answer.new_arguments is not None:
                self.arguments = answer.new_arguments
                self.tool.parse(self.own_arguments)
                await self._apply_rules()

    async def run_hooks_after(self, ok: bool, output: str) -> str:
        """Returns the output, which a hook may have replaced. Of a patch they see each file once."""
        assert self.hooks
        calls = {(name, str(arguments.get("path"))): arguments for name, arguments in self._plain_calls}
        for (name, _), arguments in calls.items():
            details = self._details(name, arguments) | {"ok": ok, "output": output}
            answer = await self.hooks.run("after_tool", details, name)
            self.remarks.append(answer.objection or answer.printed)
            if answer.new_output is not None:
                output = answer.new_output
        return output

    def with_remarks(self, output: str) -> str:
        remarks = "\n".join(filter(None, dict.fromkeys(self.remarks)))
        return f"{output}\n\nA hook of the user's says:\n{remarks}" if remarks else output

    @property
    def _plain_calls(self) -> list[tuple[str, dict[str, Any]]]:
        return plain_calls(self.tool.name, self.arguments)

    def _details(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"role": self.role, "tool": name, "arguments": arguments}

    async def _apply_rules(self) -> None:
        permissions, root = self.workspace.permissions, self.workspace.root_for_commands
        if not permissions.rules:
            return
        calls = [call for name, arguments in self._plain_calls for call in as_claude_calls(name, arguments, root)]
        rule = await asyncio.to_thread(permissions.rule_for, calls)
        if rule and rule.verdict == "deny":
            refuse_if_denied(rule)
        self.must_ask |= rule is not None
