"""An MCP server that wants OAuth, and is its own authorization server. Whoever opens its page is signed in."""

import os
import secrets
import sys
import time

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken

PORT = int(sys.argv[1])
ADDRESS = f"http://127.0.0.1:{PORT}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if os.path.exists("deny"):  # noqa: PTH110
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code, given = secrets.token_hex(16), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh, own = (
            secrets.token_hex(16),
            secrets.token_hex(16),
            {"client_id": client.client_id, "scopes": []},
        )
        self.access[access] = AccessToken(token=access, resource=f"{ADDRESS}/mcp", **own)
        self.refresh[refresh] = RefreshToken(token=refresh, **own)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def revoke_token(self, token):
        self.access.clear()


provider = Provider()
settings = AuthSettings(
    issuer_url=ADDRESS,
    resource_server_url=f"{ADDRESS}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("guarded", auth_server_provider=provider, auth=settings)


@server.tool()
def whoami() -> str:
    return f"token {get_access_token().token}"


@server.tool()
def expire(for_good: bool) -> None:
    provider.access.clear()
    if for_good:
        provider.refresh.clear()


server.run("streamable-http", host="127.0.0.1", port=PORT)
