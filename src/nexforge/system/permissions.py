"""Whether a `deny` or an `ask` rule from Claude Code's settings covers a call, a path or an address."""

import fnmatch
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nexforge.base.spellings import as_it_looks
from nexforge.config.claude_settings import Rule
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.system.claude_calls import ClaudeCall

MAX_LOOKED_AT = 100_000  # entries of a folder that a command reads or changes as a whole

Use = Literal["read", "edit"]

_PARAMETER = re.compile(
    r"(run_in_background|subagent_type|timeout|model|isolation|dangerouslyDisableSandbox)\s*:\s*(.*)"
)
_SUBJECTS = {"Agent": "subagent_type", "Skill": "skill", "WebSearch": "query"}


class Permissions(Struct, frozen=True):
    """The rules of one project. They only take away, so they need no trust."""

    rules: Sequence[Rule] = ()
    places: Places | None = None

    @classmethod
    def of(cls, config: Config) -> "Permissions":
        return cls(config.permission_rules, config.places)

    def rule_for(self, calls: Iterable[ClaudeCall]) -> Rule | None:
        """One that denies comes before one that asks. Blocking."""
        covering = [rule for call in calls for rule in self._rules_for(call)]
        return min(covering, key=lambda rule: rule.verdict != "deny", default=None)

    def denial_of_tool(self, call: ClaudeCall) -> Rule | None:
        """A rule with no pattern, which denies every call."""
        return next((rule for rule in self._denials if not rule.pattern and _names_tool(rule, call)), None)

    def denial_of(self, use: Use, path: Path) -> Rule | None:
        return next((rule for rule in self._denials if self._covers_path(rule, use, path)), None)

    def denial_of_host(self, host: str) -> Rule | None:
        return next((rule for rule in self._denials if rule.tool == "webfetch" and _is_host(rule.pattern, host)), None)

    @property
    def _denials(self) -> Iterator[Rule]:
        return (rule for rule in self.rules if rule.verdict == "deny")

    def _rules_for(self, call: ClaudeCall) -> Iterator[Rule]:
        if not self.rules:
            return
        commands, paths = self._what_is_touched(call)
        for rule in self.rules:
            if rule.is_for_paths:
                if any(self._covers_path(rule, use, path) for use, path in paths):
                    yield rule
            elif _names_tool(rule, call) and _fits_input(rule.pattern, call, commands):
                yield rule

    def _what_is_touched(self, call: ClaudeCall) -> tuple[list[str], list[tuple[Use, Path]]]:
        """The simple commands that it runs, and the files that it reads or changes."""
        assert self.places
        if call.tool in ("Read", "Edit", "Write"):
            return [], [("read" if call.tool == "Read" else "edit", Path(call.text("file_path")))]
        if call.tool != "Bash":
            return [], []
        from nexforge.system.command_parts import parts_of

        parts = parts_of(call.text("command"), self.places.project)
        paths: list[tuple[Use, Path]] = []
        if any(rule.is_for_paths for rule in self.rules):
            paths += [("read", each) for path in dict.fromkeys(parts.read) for each in _with_contents(path)]
            paths += [("edit", each) for path in dict.fromkeys(parts.written) for each in _with_contents(path)]
        return parts.commands, paths

    def _covers_path(self, rule: Rule, use: Use, path: Path) -> bool:
        """What must not be read must not be changed either. A link counts as itself and as its target."""
        if not rule.is_for_paths or rule.tool not in (use, "read"):
            return False
        assert self.places
        start, pattern = _start_and_pattern(rule, self.places)
        fits = _path_matcher(pattern)
        return any(name.startswith(start) and fits(name[len(start) :]) for name in _names_of(path, self.places))


@functools.lru_cache(maxsize=4096)
def _start_and_pattern(rule: Rule, places: Places) -> tuple[str, str]:
    """The folder under which the rule holds, and a pattern as in that folder's `.gitignore`."""
    pattern = rule.pattern.replace("\\", "/") if os.name == "nt" else rule.pattern
    folder = places.project / rule.folder
    if pattern.startswith("//"):
        return "/", pattern[1:]
    if pattern.startswith("~/"):
        return _plain_name(Path.home().resolve(), "/"), pattern[1:]
    if not pattern.startswith("/") and Path(rule.folder).is_absolute():
        folder = places.project
    pattern = pattern.removeprefix("./")
    while pattern.startswith("../"):
        folder, pattern = folder / "..", pattern.removeprefix("../")
    if re.fullmatch(r"[^/]+/\*\*", pattern):  # a lone folder's name holds at any depth
        pattern = f"**/{pattern}"
    return _plain_name(folder, "/"), pattern


@functools.lru_cache(maxsize=4096)
def _path_matcher(pattern: str) -> Callable[[str], bool]:
    from nexforge.system.walking import glob_matcher

    plain = as_it_looks(pattern).lower()
    try:
        return glob_matcher(f"\\{plain}" if plain.startswith(("!", "#")) else plain)
    except (ValueError, re.error):
        return plain.strip("/").__eq__


def _names_of(path: Path, places: Places) -> set[str]:
    """In a goal's worktree a file also has the name of its twin in the checkout."""
    try:
        paths = {Path(os.path.normpath(path)), Path(os.path.realpath(path))}
    except (OSError, ValueError):
        return set()
    if places.worktree:
        for one, other in itertools.permutations([places.worktree, places.checkout_top]):
            paths |= {other / each.relative_to(one) for each in paths if each.is_relative_to(one)}
    ending = "/" if os.path.isdir(path) else ""  # noqa: PTH112 (a Path raises for a long name)
    return {_plain_name(each, ending) for each in paths}


def _plain_name(path: Path, ending: str) -> str:
    """In lower case, as on Windows and macOS. There `C:` is written `/c`."""
    name = as_it_looks(Path(os.path.normpath(path)).as_posix()).lower()
    return re.sub(r"^([a-z]):", r"/\1", name).rstrip("/") + ending


def _with_contents(path: Path) -> Iterator[Path]:
    from nexforge.system.walking import ALWAYS_SKIPPED

    yield path
    count = 0
    for folder, folders, files in os.walk(path) if "\0" not in str(path) else ():
        yield from (Path(folder, name) for name in files)
        folders[:] = [name for name in folders if name not in ALWAYS_SKIPPED]
        count += len(files)
        if count > MAX_LOOKED_AT:
            return


def _names_tool(rule: Rule, call: ClaudeCall) -> bool:
    """`Edit` stands for all that edits, and an MCP server's name for all of its tools."""
    names = [name.lower() for name in call.names]
    if call.tool == "Write":
        names.append("edit")
    return any(_fits(rule.tool, name) or name.startswith(f"{rule.tool}__") for name in names)


def _fits_input(pattern: str, call: ClaudeCall, commands: list[str]) -> bool:
    if not pattern:
        return True
    if parameter := _PARAMETER.fullmatch(pattern):
        return parameter[1] in call.input and _fits(parameter[2], str(call.input[parameter[1]]))
    if call.tool == "WebFetch":
        return _is_host(pattern, _host_in(call.text("url")))
    if call.tool != "Bash" and call.tool not in _SUBJECTS:
        name, _, value = pattern.partition(":")
        return name.strip() in call.input and _fits(value.strip(), str(call.input[name.strip()]))
    pattern = re.sub(r":\*$", " *", " ".join(pattern.split()))
    texts = commands if call.tool == "Bash" else [call.text(_SUBJECTS[call.tool])]
    return any(_fits(pattern, text) or _fits(pattern.removesuffix(" *"), text) for text in texts)


def _fits(pattern: str, text: str) -> bool:
    """Only the star is special."""
    return fnmatch.fnmatchcase(text.lower(), re.sub(r"([\[?])", r"[\1]", pattern.lower()))


def _is_host(pattern: str, host: str) -> bool:
    """A star stays between two dots, unless it stands first and alone."""
    wanted = pattern.lower().removeprefix("domain:").strip().rstrip(".").split(".")
    parts = host.lower().rstrip(".").split(".")
    if wanted in ([""], ["*"]):
        return True
    if wanted[0] == "*":
        parts = parts[-len(wanted) :]
    return len(parts) == len(wanted) and all(map(_fits, wanted, parts))


def _host_in(url: str) -> str:
    authority = re.split(r"[/?#]", re.sub(r"^\w+://", "", url.strip()))[0]
    return authority.rpartition("@")[2].partition(":")[0]
