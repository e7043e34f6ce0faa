"""Our hooks in a host's settings file: putting them in, finding them and taking them out. All else stays as it is."""

import copy
import json
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nexforge.base.context_policy import threshold_in
from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.text import decode, number_suffixes
from nexforge.base.wording import language, t
from nexforge.guard.hooks import THRESHOLDS

MAX_SETTINGS_BYTES = 5_000_000
Json = dict[str, Any]

# Also as a user would write it by hand. A longer command line with ours in it is the user's own.
_OURS = re.compile(
    r"""(?:&\ )?(?P<program>(?:'[^']*'|"[^"]*"|[^\s'";&|])+)(?P<module>\ -P\ -m\ nexforge)?
        \ guard\ (?:hook\ \w+|statusline)(?:\ --\w+[\ =]\w+)*""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Host:
    """An agent that takes our hooks."""

    name: str
    title: str
    file: str
    events: tuple[str, ...]
    timeout: int


HOST_TABLE = {
    host.name: host
    for host in (
        Host("claude", "Claude Code", ".claude/settings.local.json", ("PostToolUse", "PostToolBatch", "Stop"), 5),
        Host("codex", "Codex", ".codex/hooks.json", ("PreToolUse", "Stop"), 3),
        Host("gemini", "Gemini CLI", ".gemini/settings.json", ("AfterTool",), 5000),  # milliseconds
    )
}


class NotJson(UserError):
    pass


class SettingsFile:
    """One host's settings file, as it is read and changed."""

    def __init__(self, project: Path, host: Host, force: bool = False) -> None:
        """With `force`, a file that is not JSON counts as empty, and is copied aside when this one is saved."""
        self.host, self._path = host, project / host.file
        self._is_broken = False
        if not self._path.resolve().is_relative_to(project):
            raise UserError(t("guard.outside", path=host.file))
        self._data = self._read()
        try:
            self._values = self._parsed()
        except NotJson:
            if not force:
                raise
            self._values, self._is_broken = {}, True
        self._as_read = copy.deepcopy(self._values)

    @property
    def events(self) -> list[str]:
        """Those that have a hook of ours."""
        return list(dict.fromkeys(event for event, _, _ in self._our_handlers()))

    @property
    def programs(self) -> set[str]:
        matches = filter(None, (_match(handler) for _, _, handler in self._our_handlers()))
        return {shlex.split(match["program"].replace("\\", "/"))[0] for match in matches}

    @property
    def threshold(self) -> int | None:
        """None for a host with no goals."""
        commands = " ".join(handler["command"] for _, _, handler in self._our_handlers())
        valid = filter(None, map(threshold_in, re.findall(r"--threshold[ =](\w+)", commands)))
        return next(valid, THRESHOLDS[self.host.name]) if self.host.name in THRESHOLDS else None

    @property
    def has_other_status_line(self) -> bool:
        return bool(self._values.get("statusLine")) and not _match(self._values["statusLine"])

    @property
    def has_our_status_line(self) -> bool:
        return bool(_match(self._values.get("statusLine")))

    @property
    def disables_hooks(self) -> bool:
        config = self._values.get("hooksConfig")
        return self._values.get("disableAllHooks") is True or (
            isinstance(config, dict) and config.get("enabled") is False
        )

    def install(self, threshold: int | None, with_status_line: bool) -> None:
        words = ["hook", self.host.name]
        if self.threshold:
            words += ["--threshold", str(threshold or self.threshold)]
        if language() != "en":
            words += ["--lang", language()]
        command = _command(self.host, words)
        # In place, since Codex keeps its trust in a hook by the hook's position.
        for _, _, handler in self._our_handlers():
            handler["command"] = command
        for event in self.host.events:
            if event not in self.events:
                handler = {"type": "command", "command": command, "timeout": self.host.timeout}
                self._values.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [handler]})
        if with_status_line:
            line = self._values.get("statusLine") or {}
            self._values["statusLine"] = {**line, "type": "command", "command": _command(self.host, ["statusline"])}
        elif self.has_our_status_line:  # it would hide the one that the user has since set elsewhere
            del self._values["statusLine"]

    def uninstall(self) -> None:
        """What held only ours goes with it."""
        for event, group, handler in list(self._our_handlers()):
            hooks = self._values["hooks"]
            group["hooks"].remove(handler)
            if not group["hooks"]:
                hooks[event] = [each for each in hooks[event] if each is not group]
            if not hooks[event]:
                del hooks[event]
            if not hooks:
                del self._values["hooks"]
        if self.has_our_status_line:
            del self._values["statusLine"]

    @property
    def has_changed(self) -> bool:
        return self._values != self._as_read

    def save(self) -> str:
        """Returns the name of the backup, if one was made."""
        if not self.has_changed:
            return ""
        indent = re.search(rb"\n([ \t]+)\S", self._data)
        text = json.dumps(self._values, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
        text = text.replace("\n", "\r\n") if b"\r\n" in self._data else text
        try:
            backup = self._back_up() if self._is_broken else ""
            write_atomically(self._path, text.encode(errors="backslashreplace"))
        except OSError as error:
            raise UserError(t("file.unwritable", path=self.host.file, error=error.strerror), "unwritable") from None
        return backup

    def _back_up(self) -> str:
        suffixes = (f".bak{number}" for number in number_suffixes("."))
        paths = (self._path.with_name(self._path.name + suffix) for suffix in suffixes)
        backup = next(path for path in paths if not (path.exists() or path.is_symlink()))
        write_atomically(backup, self._data, 0o600)
        return backup.name

    def _read(self) -> bytes:
        try:
            if self._path.stat().st_size > MAX_SETTINGS_BYTES:
                raise UserError(t("file.too_large", path=self.host.file, limit=f"{MAX_SETTINGS_BYTES:,}"))
            return self._path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise UserError(t("file.unreadable", path=self.host.file, error=error.strerror)) from None

    def _parsed(self) -> Json:
        try:
            values = json.loads(decode(self._data).strip() or "{}", object_pairs_hook=self._without_repeats)
            copy.deepcopy(values)
        except ValueError as error:
            raise NotJson(t("guard.not_json", path=self.host.file, error=error)) from None
        except RecursionError:
            raise UserError(t("guard.unknown_structure", path=self.host.file, place="…")) from None
        if (place := _odd_place(values)) is not None:
            raise UserError(t("guard.unknown_structure", path=self.host.file, place=place))
        return dict(values)

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> Json:
        """Writing the file back would drop one of the two."""
        values: Json = {}
        for key, value in pairs:
            if key in values:
                raise UserError(t("guard.repeated_key", path=self.host.file, key=key[:80]))
            values[key] = value
        return values

    def _our_handlers(self) -> Iterator[tuple[str, Json, Json]]:
        for event, groups in self._values.get("hooks", {}).items():
            for group in groups if _is_event(event) else ():
                yield from ((event, group, handler) for handler in group["hooks"] if _match(handler))


def _is_event(key: str) -> bool:
    """Gemini CLI once kept settings such as `enabled` among them."""
    return key[:1].isupper()


def _odd_place(values: Any) -> str | None:
    if not isinstance(values, dict):
        return "$"
    if not isinstance(hooks := values.get("hooks", {}), dict):
        return "hooks"
    for event, groups in hooks.items():
        if _is_event(event) and not (_are_objects(groups) and all(_are_objects(each.get("hooks")) for each in groups)):
            return f"hooks.{event[:80]}"
    return None


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _match(handler: Any) -> re.Match[str] | None:
    command = handler.get("command") if isinstance(handler, dict) else None
    match = _OURS.fullmatch(command.strip()) if isinstance(command, str) else None
    is_nf = match and (match["module"] or re.search(r"(^|[/\\'\"])(nf|nexforge)(\.exe)?['\"]?$", match["program"]))
    return match if is_nf else None


def _command(host: Host, words: list[str]) -> str:
    """The host's PATH may not have `nf`. `-P` keeps a `nexforge` folder in the project from being run instead."""
    program = shlex.quote(Path(sys.executable).as_posix())
    if sys.platform == "win32" and program.startswith("'"):
        quoted = f'"{Path(sys.executable).as_posix()}"'
        program = quoted if host.name == "claude" else f"& {quoted}"  # for Git Bash, or for PowerShell
    return " ".join([program, "-P -m nexforge guard", *words])
