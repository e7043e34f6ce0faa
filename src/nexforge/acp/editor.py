"""The editor at the other end, as one chat sees it."""

from dataclasses import dataclass
from pathlib import Path

from acp import CLIENT_METHODS, schema
from acp.agent.connection import AgentSideConnection
from acp.utils import serialize_params

from nexforge.acp.transport import LineTransport

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


@dataclass
class Editor:
    """The way to one of the editor's threads, which is its word for the view of a chat."""

    connection: AgentSideConnection
    transport: LineTransport
    files: schema.FileSystemCapabilities
    folder: Path  # the project as the editor names it, which may be through a link
    session_id: str = ""

    def update(self, update: Update) -> None:
        """Events come without waiting, and the connection's own method would need a task that can be overtaken."""
        params = serialize_params(schema.SessionNotification(session_id=self.session_id, update=update))
        self.transport.write({"jsonrpc": "2.0", "method": CLIENT_METHODS["session_update"], "params": params})

    async def choose(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """The chosen option's id. None if the question was cancelled."""
        outcome = (await self.connection.request_permission(self.session_id, call, options)).outcome
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
