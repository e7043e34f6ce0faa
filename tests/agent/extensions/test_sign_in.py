import subprocess
import sys
import webbrowser

import httpx
import pytest

from nexforge.agent.extensions.mcp_sign_in import auth_for
from nexforge.base.errors import UserError
from nexforge.config.settings import McpServer
from tests.chat.face import open_face
from tests.loopback import free_port, is_open
from tests.scripted_model import call
from tests.world import ROOT, eventually, has_mode

WHOAMI, MASKED = call("mcp__tickets__whoami"), "token [masked-api-key]"


@pytest.fixture
def opened_pages(world, monkeypatch):
    """With the server running, and a browser that follows every redirect."""
    port, pages = free_port(), []
    monkeypatch.setenv("BROWSER", "the test's")
    monkeypatch.setattr(webbrowser, "open", lambda url: (pages.append(url), httpx.get(url, follow_redirects=True)))
    world.configure(mcp={"servers": [{"name": "tickets", "url": f"http://127.0.0.1:{port}/mcp"}]})
    command = [sys.executable, str(ROOT / "tests/agent/extensions/guarded_server.py"), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: is_open(port))
            yield pages
        finally:
            process.kill()


@pytest.mark.slow
async def test_the_user_signs_in_once_and_the_token_is_kept_refreshed_and_hidden(world, opened_pages):
    async with open_face(world) as face:
        await face.chat.extensions.wait_for_tools()
        assert "/mcp login tickets" in world.notices and not opened_pages
        world.put("deny", "")
        with pytest.raises(UserError, match="not signed in"):
            await face.type("/mcp login")
        (world.project / "deny").unlink()
        await face.type("/mcp login tickets")
        assert "tickets · ready" in face.listing and opened_pages[1] in world.notices
    async with open_face(world) as face:
        expire, revoke = (call("mcp__tickets__expire", for_good=each) for each in (False, True))
        first, _, refreshed, _, refused = await world.told(face.chat, WHOAMI, expire, WHOAMI, revoke, WHOAMI)
        assert (first, refreshed) == (MASKED, MASKED) and "sign in" in refused and len(opened_pages) == 2
        await face.type("/mcp login")
        assert await world.told(face.chat, WHOAMI) == [MASKED]
        await face.type("/mcp logout tickets")
        assert "not signed in" in face.listing
    assert has_mode(next(world.places.sign_ins.rglob("*.sqlite3")), 0o600)


@pytest.mark.parametrize(
    "server", [{"url": "http://tickets.invalid/mcp"}, {"url": "https://tickets.invalid", "headers": {"X-Api-Key": "a"}}]
)
def test_a_server_with_a_secret_of_its_own_or_without_tls_gets_no_token(world, server):
    assert auth_for(McpServer("tickets", **server), world.places) is None
