"""A call of one of NexForge's tools, as Claude Code would have made it. Rules and hooks are written for that."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from nexforge.base.spellings import as_on_disk
from nexforge.system.connection import is_on_this_machine

# For each tool: Claude Code's name, and its names for those arguments that it calls otherwise.
_COUNTERPARTS: dict[str, tuple[str, dict[str, str]]] = {
    "read_file": ("Read", {"path": "file_path"}),
    "inspect_text": ("Read", {"path": "file_path"}),
    "read_csv": ("Read", {"path": "file_path"}),
    "query_sqlite": ("Read", {"path": "file_path"}),
    "list_dir": ("Glob", {}),
    "search_files": ("Glob", {}),
    "search_content": ("Grep", {}),
    "write_file": ("Write", {"path": "file_path"}),
    "edit_file": ("Edit", {"path": "file_path", "search": "old_string", "replace": "new_string"}),
    "run_shell": ("Bash", {}),
    "run_background": ("Bash", {}),
    "web_fetch": ("WebFetch", {}),
    "search_web": ("WebSearch", {}),
    "explore": ("Agent", {"question": "prompt"}),
    "use_skill": ("Skill", {"name": "skill"}),
}
_FIXED_INPUT: dict[str, dict[str, Any]] = {
    "list_dir": {"pattern": "*"},
    "run_background": {"run_in_background": True},
    "explore": {"subagent_type": "Explore"},
}
_OTHER_NAMES = {"Edit": ("MultiEdit",), "Agent": ("Task",), "Bash": ("PowerShell",) if os.name == "nt" else ()}


class ClaudeCall(Struct, frozen=True):
    tool: str
    input: dict[str, Any]

    @property
    def names(self) -> tuple[str, ...]:
        """Those that a rule or a matcher may call the tool by."""
        is_notebook = self.tool in ("Edit", "Write") and self.text("file_path").lower().endswith(".ipynb")
        return (self.tool, *_OTHER_NAMES.get(self.tool, ()), *(["NotebookEdit"] if is_notebook else []))

    def text(self, argument: str) -> str:
        return str(self.input.get(argument) or "")


def as_claude_calls(tool: str, arguments: Mapping[str, Any], root: Path) -> list[ClaudeCall]:
    """`arguments` have been checked against the tool. `root` is the project as commands see it."""
    if tool == "multi_edit":
        return [call for edit in arguments["edits"] for call in as_claude_calls("edit_file", edit, root)]
    if tool == "browser":
        return _as_browsing(arguments)
    if command := _as_command(tool, arguments, root):
        return [ClaudeCall("Bash", {"command": command})]
    name, renamed = _COUNTERPARTS.get(tool, (tool, {}))
    given = {renamed.get(key, key): value for key, value in arguments.items()}
    if "path" in renamed:
        given["file_path"] = os.path.normpath(_spelled(root / given["file_path"]))
    return [ClaudeCall(name, _FIXED_INPUT.get(tool, {}) | given)]


def as_claude_tool(tool: str) -> ClaudeCall:
    """With no input."""
    name, _ = _COUNTERPARTS.get("edit_file" if tool in ("multi_edit", "apply_patch") else tool, (tool, {}))
    return ClaudeCall(name, {})


def as_own_arguments(tool: str, claude_input: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any] | None:
    """The arguments with a hook's changes. None for a tool that Claude Code has no counterpart of."""
    if tool.startswith("mcp__"):
        return dict(claude_input)
    if tool not in _COUNTERPARTS:
        return None
    renamed = _COUNTERPARTS[tool][1]
    return {key: claude_input.get(renamed.get(key, key), value) for key, value in old.items()}


def _as_browsing(arguments: Mapping[str, Any]) -> list[ClaudeCall]:
    """It may also start a server, and fetch from another machine."""
    calls = [ClaudeCall("browser", dict(arguments))]
    if server := arguments.get("server"):
        calls.append(ClaudeCall("Bash", {"command": server, "run_in_background": True}))
    url = str(arguments.get("url") or "").strip()
    url = url if "://" in url else f"https://{url}"
    if arguments.get("url") and not is_on_this_machine(url):
        calls.append(ClaudeCall("WebFetch", {"url": url}))
    return calls


def _spelled(path: Path) -> Path:
    try:
        return as_on_disk(path)
    except OSError:  # the tool says why
        return path


def _as_command(tool: str, arguments: Mapping[str, Any], root: Path) -> str:
    """Claude Code does these things through its shell."""
    match tool:
        case "move":
            return shlex.join(["mv", arguments["source"], arguments["destination"]])
        case "copy":
            return shlex.join(["cp", "-r", arguments["source"], arguments["destination"]])
        case "create_dir":
            return shlex.join(["mkdir", "-p", arguments["path"]])
        case "delete" if os.path.isdir(root / arguments["path"]):  # noqa: PTH112 (a Path raises for a long name)
            return shlex.join(["rm", "-rf", arguments["path"]])
        case "delete":
            return shlex.join(["rm", arguments["path"]])
        case "run_remote":
            return shlex.join(["ssh", arguments["host"], arguments["command"]])
        case "wait_until" if arguments["until"].strip().lower().startswith("command"):
            return str(arguments["target"])
    return ""
