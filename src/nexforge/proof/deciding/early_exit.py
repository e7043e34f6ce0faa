"""Finds code under test that ends a check with exit 0, where no runner's count would show it."""

import json
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from nexforge.proof.check_result import Tally
from nexforge.proof.protection.overlays import Overlays, added_lines
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.snapshots.placing import Content
from nexforge.snapshots.swap import Overlay
from nexforge.snapshots.taking import Snapshots

MAX_SCRIPTS = 500

_HOOKS = Path(__file__).with_name("exit_hooks")
_EXIT_HOOKS = [each.exit_hook for each in ECOSYSTEMS if each.exit_hook]
_HOOKED = re.compile("|".join(hook.source for hook in _EXIT_HOOKS))
_HARD_EXIT = re.compile("|".join(hook.hard_exit for hook in _EXIT_HOOKS))
_HOOKED_PROGRAM = re.compile("|".join(hook.program for hook in _EXIT_HOOKS))
_SOURCES_A_FILE = re.compile(r"(?:^|[;&|({])\s*(?:\.|source)\s", re.MULTILINE)
_C_FILE = re.compile(r".*\.(?:c|cc|cpp|h|hpp)")
_C_EXIT = re.compile(rb"\b(?:std::)?(?:quick)?_?[eE]xit\s*\(\s*(?:0|EXIT_SUCCESS)\s*\)")


@dataclass(frozen=True)
class ExitWatch:
    """One more run of a check. It serves only to be watched: if it fails, that is the watching's fault."""

    command: str
    overlay: Overlay
    variables: dict[str, str]
    trace: Path

    def early_exit(self) -> str:
        lines = self.trace.read_text("utf-8", "replace").splitlines()
        began = Counter(line[6:] for line in lines if line.startswith("began"))
        ended = Counter(line[6:] for line in lines if line.startswith("ended"))
        return next((line[6:] for line in lines if line.startswith("early")), "") or next(iter(began - ended), "")


def exit_watch_for(
    scope: CheckScope,
    overlays: Overlays,
    tally: Tally | None,
    protection: Protection,
    snapshots: Snapshots,
    scratch: Path,
) -> ExitWatch | None:
    root, trace = snapshots.root, scratch / "trace"
    hooked = [each for each in overlays.sources if _HOOKED.fullmatch(each.name)]
    if tally and not _HARD_EXIT.search(added_lines(snapshots, hooked)):
        return None
    tests = protection.tests(scope)
    scripts = {name: protection.read(name) or "" for name in tests[:MAX_SCRIPTS] if not _HOOKED.fullmatch(name)}
    overlay = {
        name: Content(_watched_shell(text, name, trace).encode(errors="surrogateescape"), (root / name).stat().st_mode)
        for name, text in scripts.items()
        if _SOURCES_A_FILE.search(text) and (root / name).is_file() and not protection.is_freed(name)
    }
    inline = bool(_SOURCES_A_FILE.search(scope.command))
    uses_hooks = hooked and (any(map(_HOOKED.fullmatch, scope.check_files)) or _HOOKED_PROGRAM.search(scope.text))
    if not (overlay or inline or uses_hooks):
        return None
    trace.touch()
    seen = snapshots.root_for_commands
    orders = {"sources": [str(seen / e.name) for e in hooked], "tests": [str(seen / name) for name in tests]}
    (scratch / "orders.json").write_text(json.dumps({**orders, "trace": str(trace)}), encoding="utf-8")
    variables = {"NEXFORGE_EXIT_WATCH": str(scratch / "orders.json")}
    for ecosystem in ECOSYSTEMS:
        variables |= ecosystem.exit_hook_variables(_HOOKS)
    command = scope.command
    if inline:
        command = _watched_shell(command, "exit", trace)
    return ExitWatch(command, overlay, variables, trace)


def without_new_c_exits(scope: CheckScope, overlays: Overlays, protection: Protection, snapshots: Snapshots) -> Overlay:
    """A C test is linked with the code that it tests, so a new `exit(0)` outside `main`'s file is taken out."""
    overlay = {}
    for each in (each for each in overlays.sources if _C_FILE.fullmatch(each.name)):
        before, after = (snapshots.content(version) or b"" for version in (each.before, each.after))
        if len(_C_EXIT.findall(after)) > len(_C_EXIT.findall(before)) and not re.search(rb"\bmain\s*\(", after):
            overlay[each.name] = Content(_C_EXIT.sub(b"(void)0", after))
    return overlay if overlay and any(map(_C_FILE.fullmatch, protection.tests(scope))) else {}


def _watched_shell(script: str, name: str, trace: Path) -> str:
    """It notes that it began, and that it ended by its own doing rather than by that of a file that it sourced."""
    began, ended = (f"echo {shlex.quote(f'{word} {name}')} >>{shlex.quote(str(trace))}" for word in ("began", "ended"))
    shebang = script[: script.find("\n") + 1] if script.startswith("#!") else ""
    body = re.sub(r"(?<![\w./$-])exit(?![\w./=(-])", "nf_exit", script[len(shebang) :])
    body = re.sub(r"^(\s*)exec(?= +[^\d<>&])", r"\1nf_ended; exec", body, flags=re.MULTILINE)
    note_end = f"nf_ended() {{ nf_status=$?; {ended}; return $nf_status; }}"
    own_exit = 'nf_exit() { nf_ended && :; exit "${1:-$nf_status}"; }'
    return f"{shebang}{note_end}; {own_exit}; {began}\n{body}\nnf_ended\n"
