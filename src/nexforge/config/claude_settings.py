"""Claude Code's `settings.json`, from which NexForge takes a team's guards: `deny` and `ask` rules, and hooks."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.wording import t
from nexforge.config.gaps import Gap
from nexforge.config.places import Places
from nexforge.config.settings import Hook, HookEvent, Seconds
from nexforge.config.team_folders import CLAUDE, claude_home, shown_name

MAX_BYTES, MAX_RULES, MAX_HOOKS = 5_000_000, 2000, 200  # of one file
MAX_RULE_CHARACTERS, MAX_STARS = 1000, 10
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"

Verdict = Literal["deny", "ask"]

_EVENTS: dict[str, HookEvent] = {
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "SessionStart": "prompt",
    "UserPromptSubmit": "prompt",
    "Stop": "turn_end",
    "Notification": "needs_you",
}
_RULE = re.compile(r"\s*(?P<tool>[\w*.-]+)\s*(?:\((?P<pattern>.*)\))?\s*", re.DOTALL)
# A rule for one of these does what one for `Read` or `Edit` does, if it names a path.
_FILE_TOOLS = {
    **dict.fromkeys(("read", "glob", "grep"), "read"),
    **dict.fromkeys(("edit", "write", "multiedit", "notebookedit"), "edit"),
}
_OTHER_TOOLS = ("bash", "powershell", "webfetch", "websearch", "agent", "task", "skill")
_KEY_OF_A_GUARD = re.compile(r"\b(?:deny|ask|hooks)\b", re.IGNORECASE)
_OUR_OWN_COMMAND = re.compile(r" guard (?:hook claude|statusline)\b")  # as `nf guard install` writes it


class Rule(Struct, frozen=True):
    """Such as `Bash(git push *)`."""

    verdict: Verdict
    text: str
    tool: str  # in lower case, and it may have stars
    pattern: str  # empty for every call of the tool
    file: str
    folder: str  # where a path with one leading slash begins. A team's is seen from the project

    @property
    def is_for_paths(self) -> bool:
        return self.tool in ("read", "edit") and bool(self.pattern)


class ClaudeHook(Hook, frozen=True, kw_only=True):
    """A hook that expects Claude Code's names for events, tools and arguments."""

    claude_event: str
    matcher: str
    condition: Rule | None
    folder: str  # the one that has its `.claude/`, as seen from the project


class ClaudeSettings(Struct):
    rules: list[Rule] = field(default_factory=list)
    hooks: dict[str, list[ClaudeHook]] = field(default_factory=dict)  # by file
    gaps: list[Gap] = field(default_factory=list)


class _Handler(Struct):
    type: str = "command"
    command: Annotated[str, Meta(max_length=30_000)] = ""
    args: list[str] | None = None
    shell: str = "bash"
    timeout: Seconds = 600
    condition: str = field(default="", name="if")
    is_async: bool = field(default=False, name="async")
    rewakes: bool = field(default=False, name="asyncRewake")


class _Group(Struct):
    hooks: Annotated[list[_Handler], Meta(max_length=MAX_HOOKS)]
    matcher: str | None = None


def read_claude_settings(places: Places, warnings: list[str]) -> ClaudeSettings:
    """The user's, and then the team's from the repository's top down.

    A guard that cannot be read raises `UserError`, since work must not go on without it. Other slips are warnings.
    """
    found = ClaudeSettings()
    users_file = claude_home() / "settings.json"
    folders = {users_file: users_file.parent.as_posix()}
    for folder in places.folders_from_top:
        for name in ("settings.json", "settings.local.json"):
            folders.setdefault(folder / CLAUDE / name, Path(os.path.relpath(folder, places.project)).as_posix())
    has_hooks_off = False
    for path, folder_name in folders.items():
        if not path.is_file():
            continue
        file = _File(shown_name(path, places), folder_name, found, warnings)
        values = file.read(path)
        has_hooks_off = bool(values.pop("disableAllHooks", has_hooks_off))
        file.add_rules(values, path)
        if path != users_file:
            file.add_hooks(values.pop("hooks", {}))
            file.name_unused(values)
        elif _has_others_hooks(values.get("hooks")):
            found.gaps.append(Gap("users_hooks", file.name))
    if has_hooks_off:
        found.hooks.clear()
    return found


class _File(Struct):
    """One settings file."""

    name: str
    folder: str
    found: ClaudeSettings
    warnings: list[str]

    def read(self, path: Path) -> dict[str, Any]:
        text = read_text(str(path), MAX_BYTES)
        try:
            return msgspec.json.decode(text.strip() or "{}", type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            if _KEY_OF_A_GUARD.search(text):
                raise self._unreadable_guard(str(error)) from None
            self.warnings.append(t("team.bad_settings", path=self.name, error=error))
            return {}

    def add_rules(self, values: dict[str, Any], path: Path) -> None:
        """Takes them out of `values`, and leaves the other permissions there."""
        permissions = self._checked("permissions", values.pop("permissions", {}), dict[str, Any]) or {}
        rules = []
        verdicts: tuple[Verdict, ...] = ("deny", "ask")
        for verdict in verdicts:
            kind = Annotated[list[Any], Meta(max_length=MAX_RULES)]
            for text in self._checked(f"permissions.{verdict}", permissions.pop(verdict, []), kind) or []:
                rules.append(self._rule(verdict, str(text)))
        if any(rules) and not Path(self.folder).is_absolute():  # or the model could take the rules away
            rules.append(self._rule("ask", f"Edit(/{CLAUDE}/{path.name})"))
        self.found.rules += filter(None, rules)
        values |= {f"permissions.{key}": value for key, value in permissions.items()}

    def add_hooks(self, by_event: object) -> None:
        hooks: list[ClaudeHook | None] = []
        for event, given in (self._checked("hooks", by_event, dict[str, Any]) or {}).items():
            if not _has_others_hooks(given):
                continue
            if event not in _EVENTS:
                self.found.gaps.append(Gap("hook_event", self.name, event))
                continue
            kind = Annotated[list[_Group], Meta(max_length=MAX_HOOKS)]
            for group in self._checked(f"hooks.{event}", given, kind) or []:
                hooks += [self._hook(event, group.matcher or "", handler) for handler in group.hooks]
        self.found.hooks[self.name] = [hook for hook in hooks if hook]

    def name_unused(self, values: dict[str, Any]) -> None:
        for key, value in values.items():
            is_empty = value in ([], {})
            if key != "$schema" and not is_empty and not _OUR_OWN_COMMAND.search(str(value)):
                self.found.gaps.append(Gap("setting", self.name, key))

    def _checked(self, key: str, value: object, kind: Any) -> Any:
        try:
            return msgspec.convert(value, kind | None, strict=False)
        except msgspec.ValidationError as error:
            if key.startswith("permissions") or key in ("hooks", "hooks.PreToolUse"):
                raise self._unreadable_guard(f"{key}: {error}") from None
            self._warn(key, str(error))
            return None

    def _unreadable_guard(self, error: str) -> UserError:
        return UserError(t("team.unreadable_guard", path=self.name, error=error))

    def _warn(self, part: str, error: str) -> None:
        self.warnings.append(t("team.bad_guard", path=self.name, part=part[:200], error=error))

    def _rule(self, verdict: Verdict, text: str) -> Rule | None:
        found = _RULE.fullmatch(text[: MAX_RULE_CHARACTERS + 1])
        if not found or len(text) > MAX_RULE_CHARACTERS or text.count("*") > MAX_STARS:
            error = t("team.not_a_rule", characters=f"{MAX_RULE_CHARACTERS:,}", stars=MAX_STARS)
            if re.match(r"\s*[\w*.-]+\s*\(", text):  # else it is a remark, such as a heading in the list
                raise self._unreadable_guard(f"{text[:200]}: {error}")
            self._warn(text, error)
            return None
        tool, pattern = found["tool"].lower(), (found["pattern"] or "").strip()
        if pattern == "*":
            pattern = ""
        is_known = tool in _FILE_TOOLS or tool in _OTHER_TOOLS or "*" in tool or "_" in tool
        if not is_known:
            self.found.gaps.append(Gap("rule", self.name, text))
            return None
        if pattern:
            tool = _FILE_TOOLS.get(tool, tool)
        return Rule(verdict, text.strip(), tool, pattern, self.name, self.folder)

    def _hook(self, event: str, matcher: str, handler: _Handler) -> ClaudeHook | None:
        if _OUR_OWN_COMMAND.search(handler.command):
            return None
        if unusual := _unusual_kind(handler):
            self.found.gaps.append(Gap("hook_kind", self.name, unusual))
            return None
        try:
            re.compile(matcher.removeprefix("*"))
        except (re.error, RecursionError, OverflowError) as error:
            self._warn(f"hooks.{event}: {matcher}", str(error))
            return None
        if not handler.command.strip():
            self._warn(f"hooks.{event}", t("team.no_command"))
            return None
        return ClaudeHook(
            event=_EVENTS[event],
            command=self._command_line(handler),
            timeout=handler.timeout,
            claude_event=event,
            matcher=matcher.removeprefix("*"),
            condition=self._rule("ask", handler.condition) if handler.condition else None,
            folder=self.folder,
        )

    def _command_line(self, handler: _Handler) -> str:
        command = handler.command
        if handler.args is not None:
            command = shlex.join([command, *handler.args])
            command = command.replace(f"${{{PROJECT_VARIABLE}}}", f"'\"${PROJECT_VARIABLE}\"'")
        if self.folder == ".":
            return command
        return f"cd {self.folder}\n{command}"


def _unusual_kind(handler: _Handler) -> str:
    if handler.type != "command":
        return f"type: {handler.type}"
    if handler.is_async or handler.rewakes:
        return "async"
    if handler.shell != "bash" and handler.args is None:
        return f"shell: {handler.shell}"
    return ""


def _has_others_hooks(part: object) -> bool:
    """False if it is empty, or has only those of `nf guard`."""
    text = str(part or "")
    ours = len(_OUR_OWN_COMMAND.findall(text))
    return bool(part) and (not ours or text.count("'type':") > ours)
