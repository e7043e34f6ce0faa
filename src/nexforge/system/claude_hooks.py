"""When a hook from Claude Code's settings runs, and what it is told: the same as Claude Code would tell it."""

import os
import re
from collections.abc import Mapping
from typing import Any

from nexforge.config.claude_settings import PROJECT_VARIABLE, ClaudeHook
from nexforge.system.claude_calls import ClaudeCall, as_claude_calls
from nexforge.system.permissions import Permissions
from nexforge.system.project import Project

Json = dict[str, Any]


def inputs_for(hook: ClaudeHook, details: Mapping[str, Any], project: Project, is_first_prompt: bool) -> list[Json]:
    """The hook runs once for each. `details` are what a hook of NexForge's own gets. Blocking."""
    common = {
        "hook_event_name": hook.claude_event,
        "session_id": project.owner,
        "transcript_path": os.devnull,
        "cwd": str(project.root_for_commands),
        "permission_mode": "default",
    }
    match hook.claude_event:
        case "SessionStart" if is_first_prompt and _matches(hook.matcher, "startup"):
            return [common | {"source": "startup"}]
        case "UserPromptSubmit":
            return [common | {"prompt": details["text"]}]
        case "Stop" if details["ok"]:
            last = {"stop_hook_active": details["sent_back"] > 0, "last_assistant_message": details["text"]}
            return [common | last]
        case "Notification" if _matches(hook.matcher, "permission_prompt"):
            return [common | {"notification_type": "permission_prompt", "message": details["text"]}]
        case "PreToolUse":
            return [common | _about(call) for call in _calls_for(hook, details, project)]
        case "PostToolUse" if details["ok"]:
            calls = _calls_for(hook, details, project)
            return [common | _about(call) | {"tool_response": _response(call, details["output"])} for call in calls]
        case "PostToolUseFailure" if not details["ok"]:
            return [common | _about(call) | {"error": details["output"]} for call in _calls_for(hook, details, project)]
    return []


def variables_for(hook: ClaudeHook, project: Project) -> dict[str, str]:
    return {PROJECT_VARIABLE: os.path.normpath(project.root_for_commands / hook.folder)}


def _calls_for(hook: ClaudeHook, details: Mapping[str, Any], project: Project) -> list[ClaudeCall]:
    calls = as_claude_calls(details["tool"], details["arguments"], project.root_for_commands)
    calls = [call for call in calls if any(_matches(hook.matcher, name) for name in call.names)]
    if hook.condition:
        condition = Permissions([hook.condition], project.places)
        calls = [call for call in calls if condition.rule_for([call])]
    if hook.event == "after_tool":  # a formatter need not run for each of a file's edits
        calls = list({call.text("file_path"): call for call in calls}.values())
    return calls


def _matches(matcher: str, name: str) -> bool:
    """Plain names are a list, and anything else is a regular expression."""
    if not matcher.strip():
        return True
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return name.lower() in re.split(r"\s*[,|]\s*", matcher.strip().lower())
    return re.search(matcher, name) is not None


def _about(call: ClaudeCall) -> Json:
    return {"tool_name": call.tool, "tool_input": call.input}


def _response(call: ClaudeCall, output: str) -> Json:
    if call.tool in ("Edit", "Write"):
        return {"filePath": call.text("file_path"), "success": True}
    return {"stdout": output, "stderr": "", "interrupted": False}
