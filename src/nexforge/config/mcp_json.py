"""`.mcp.json`: the file in which a team shares its MCP servers with every agent."""

from typing import Any

import msgspec
from msgspec import Struct, field

from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.config.settings import McpServer

MCP_JSON = ".mcp.json"
MAX_BYTES, MAX_SERVERS = 1_000_000, 100

_Value = str | int | float | bool


class _Server(Struct):
    command: str = ""
    args: list[_Value] = []
    env: dict[str, _Value] = {}
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False


class _File(Struct):
    servers: dict[str, _Server] = field(name="mcpServers")


def shared_servers(places: Places, warnings: list[str]) -> list[dict[str, Any]]:
    """As `[[mcp.servers]]` would have them. Other programs own the file too, so a broken one only warns."""
    servers: dict[str, dict[str, Any]] = {}
    for path in (folder / MCP_JSON for folder in places.folders_from_top):
        if not (path.is_file() and places.is_own_file(path)):
            continue
        try:
            listed = msgspec.json.decode(read_text(str(path), MAX_BYTES), type=_File).servers
            found = {name: _as_settings(name, server) for name, server in listed.items() if not server.disabled}
            if len(servers | found) > MAX_SERVERS:
                raise ValueError(t("plugin.too_many", limit=MAX_SERVERS))
        except (UserError, ValueError, RecursionError) as error:
            warnings.append(t("mcp.bad_json", path=path, error=error))
        else:
            servers |= found
    return list(servers.values())


def _as_settings(name: str, server: _Server) -> dict[str, Any]:
    def text(value: _Value) -> str:
        return value if isinstance(value, str) else str(value).lower()

    settings = {
        "name": name,
        "command": server.command,
        "args": [text(each) for each in server.args],
        "env": {variable: text(value) for variable, value in server.env.items()},
        "url": server.url,
        "headers": server.headers,
    }
    msgspec.convert(settings, McpServer)
    return {key: value for key, value in settings.items() if value}
