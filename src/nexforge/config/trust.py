"""A project may be a stranger's clone. What its files ask for beyond the harmless waits for the user's trust."""

import hashlib
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.claude_settings import ClaudeHook
from nexforge.config.places import FOLDER, Places

MAX_PLUGIN_FILES, MAX_PLUGIN_BYTES = 2000, 50_000_000
PLUGINS = f"{FOLDER}/plugins"

# Each runs a command, lowers a guard or sends something elsewhere, unless it has one of the values listed.
_RISKY: dict[tuple[str, str], tuple[str, ...]] = {
    ("models", "base_url"): (),
    ("models", "provider"): (),
    ("models", "director_provider"): (),
    ("ui", "mode"): ("safe", "review"),
    ("ui", "ops_mode"): ("false", "0"),
    ("goal", "on_finish"): ("",),
    ("goal", "setup"): ("",),
    ("goal", "developer_command"): ("",),
    ("goal", "sandbox"): ("on",),
    ("goal", "sandbox_network"): ("false", "0"),
    ("goal", "sandbox_writable"): ("[]",),
    ("goal", "sandbox_readable"): ("[]",),
    ("voice", "cosyvoice_url"): (),
    ("web", "search_provider"): ("none",),
    ("web", "search_url"): (),
    ("web", "browser"): ("", "off"),
}


class ProjectRequest(Struct, frozen=True):
    """One thing that the project asks for. Trust is in its digest, so that a change asks again."""

    name: str
    value: str
    digest: str


class Trust(Struct, frozen=True):
    """What the user has granted to one project."""

    version: Literal[1] = 1
    folder: bool = False
    digests: frozenset[str] = frozenset()


def trust_of(places: Places) -> Trust:
    return read_or_empty(_file(places), Trust)


def grant(places: Places, requests: Iterable[ProjectRequest], folder: bool = False) -> None:
    old = trust_of(places)
    places.make_private()
    write_json(_file(places), Trust(folder=folder or old.folder, digests=old.digests | {w.digest for w in requests}))


def revoke(places: Places) -> None:
    _file(places).unlink(missing_ok=True)


def remove_untrusted(layer: dict[str, Any], trust: Trust) -> list[ProjectRequest]:
    """Takes what is not trusted out of a project's settings, and returns it."""
    waiting = []
    for (table, key), harmless in _RISKY.items():
        if key in layer.get(table, {}) and str(layer[table][key]).lower() not in harmless:
            request = _request(f"{table}.{key}", layer[table][key])
            if request.digest not in trust.digests:
                del layer[table][key]
                waiting.append(request)
    waiting += remove_untrusted_entries("mcp.servers", layer.get("mcp", {}).get("servers", []), trust)
    return waiting + remove_untrusted_entries("hooks", layer.get("hooks", []), trust)


def remove_untrusted_entries(name: str, entries: list[Any], trust: Trust) -> list[ProjectRequest]:
    """The same for a list, each entry of which is trusted by itself."""
    requests = [_request(name, entry) for entry in entries]
    entries[:] = [entry for entry, request in zip(entries, requests, strict=True) if request.digest in trust.digests]
    return [request for request in requests if request.digest not in trust.digests]


def link_request(name: str, target: Path) -> ProjectRequest:
    return _request(name, target.as_posix())


def plugins_request(places: Places) -> ProjectRequest | None:
    """Covers every byte of the project's plugins. Compiled files are left out, and deleted before an import."""
    folder = places.project / PLUGINS
    if places.local == places.home or not folder.is_dir():
        return None
    walked = list(itertools.islice(os.walk(folder, followlinks=True), MAX_PLUGIN_FILES + 1))
    files = sorted(Path(at, name) for at, _, names in walked for name in names if Path(at).name != "__pycache__")
    files = [file for file in files if file.is_file()]
    if max(len(walked), len(files)) > MAX_PLUGIN_FILES or sum(f.stat().st_size for f in files) > MAX_PLUGIN_BYTES:
        raise UserError(t("trust.too_many", path=folder, files=MAX_PLUGIN_FILES, megabytes=MAX_PLUGIN_BYTES // 10**6))
    names = [file.relative_to(folder).as_posix() for file in files]
    digest = hashlib.sha256()
    for name, file in zip(names, files, strict=True):
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    return ProjectRequest(PLUGINS, listed(names, 20), digest.hexdigest()) if files else None


def trust_question(places: Places, requests: Iterable[ProjectRequest]) -> str:
    asked = "".join(f"\n  {request.name} = {request.value}" for request in requests)
    return t("trust.question", path=places.project) + (asked and f"\n\n{t('trust.asks_for')}{asked}")


def _request(name: str, value: object) -> ProjectRequest:
    whole = msgspec.json.encode(value, order="sorted").decode()
    shown = _as_it_was_typed(value) if isinstance(value, ClaudeHook) else whole
    return ProjectRequest(name, shown, hashlib.sha256(f"{name}={whole}".encode()).hexdigest())


def _as_it_was_typed(hook: ClaudeHook) -> str:
    """Such a command is often a whole script. No control character may hide a part of it."""
    lines = [f"{hook.claude_event} {hook.matcher}".strip(), *hook.command.split("\n")]
    visible = ["".join(each if each.isprintable() else ascii(each)[1:-1] for each in line) for line in lines]
    return "\n      ".join(visible)


def _file(places: Places) -> Path:
    return places.private / "trust.json"
