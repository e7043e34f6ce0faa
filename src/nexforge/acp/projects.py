"""From a folder that the editor names to its settings and its saved chats."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from acp import schema
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.session_store import SessionStore, projects_with_chats
from nexforge.config.loading import Config, Layer, load_config
from nexforge.config.places import Places
from nexforge.config.settings import Mcp
from nexforge.goal.service import Goals
from nexforge.providers.endpoint import developer_endpoint, require_usable

EditorServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


def config_for(cwd: str, flags: Layer, servers: Sequence[EditorServer]) -> Config:
    """The editor's servers count as flags, so they outrank others of their names and their secrets are masked."""
    places = _places_of(cwd)
    told = Goals.for_face(places).recover()  # before the project's settings are read, which may be forged
    tables = [(each.name, _as_table(each)) for each in servers]
    told += [t("editor.unknown_transport", name=name[:100]) for name, table in tables if not table]
    mcp = {"servers": [table for _, table in tables if table]}
    try:
        msgspec.convert(mcp, Mcp)
    except msgspec.ValidationError as error:
        raise UserError(t("editor.bad_servers", error=error)) from None
    config = load_config(places, {**flags, "mcp": mcp})
    return replace(config, warnings=(*told, *config.warnings))


def without_editors_servers(config: Config) -> Config:
    """For a goal, which outlives them and whose sandbox they would lead out of."""
    return replace(config, flags={name: values for name, values in config.flags.items() if name != "mcp"})


def require_key(flags: Layer) -> None:
    config = config_for(str(Path.cwd()), flags, ())
    require_usable(config, developer_endpoint(config))


def saved_chats(cwd: str | None) -> list[schema.SessionInfo]:
    """Of this project, or else of all. Newest first. Blocking."""
    if cwd is None:
        folders = _known_projects()
    elif os.path.isdir(_absolute(cwd)):  # noqa: PTH112
        folders = [Path(cwd)]
    else:
        folders = []
    found = [(each, folder) for folder in folders for each in _store_of(folder).summaries()]
    return [
        schema.SessionInfo(
            session_id=each.id, cwd=str(folder), title=each.title, updated_at=each.used.astimezone().isoformat()
        )
        for each, folder in sorted(found, key=lambda pair: pair[0].used, reverse=True)
    ]


def delete_chat(session_id: str, open_folders: Iterable[Path]) -> None:
    """The request names no folder. Blocking."""
    for store in map(_store_of, [*open_folders, *_known_projects()]):
        if store.has(session_id):
            return store.delete(session_id)
    return None


def _known_projects() -> list[Path]:
    here = Places.here()
    return list(dict.fromkeys([here.project, *projects_with_chats(here.home)]))


def _store_of(folder: Path) -> SessionStore:
    return SessionStore(Places.of(folder), lambda event: None)


def _places_of(cwd: str) -> Places:
    if not os.path.isdir(_absolute(cwd)):  # noqa: PTH112 (Path raises for a long name)
        raise UserError(t("batch.no_project", path=cwd[:500]))
    return Places.of(Path(cwd))


def _absolute(cwd: str) -> str:
    if not Path(cwd).is_absolute():
        raise UserError(t("editor.relative_folder", path=cwd[:500]))
    return cwd


def _as_table(server: EditorServer) -> dict[str, Any] | None:
    """As `[[mcp.servers]]` has it."""
    if isinstance(server, schema.McpServerStdio):
        variables = {each.name: each.value for each in server.env}
        return {"name": server.name, "command": server.command, "args": server.args, "env": variables}
    if isinstance(server, schema.HttpMcpServer):
        return {"name": server.name, "url": server.url, "headers": {each.name: each.value for each in server.headers}}
    return None
