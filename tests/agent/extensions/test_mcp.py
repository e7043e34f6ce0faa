import contextlib
import subprocess
import sys

import pytest

from nexforge.agent.toolbox import Proposal
from tests.loopback import closed_port, free_port, is_open
from tests.scripted_model import call
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, ROOT, SAMPLE_SERVER, eventually, picture, until

pytestmark = pytest.mark.slow

ADD = call("mcp__sample__add", a=40, b=2)


@contextlib.asynccontextmanager
async def connected(world, *servers, mode="auto", **mcp):
    world.configure(mcp={"servers": list(servers), **mcp})
    async with world.chat(mode) as chat:
        for server in chat.extensions.servers:
            await server.settle()
        yield chat


def offered(request):
    return {name for name in request.tools if name.startswith("mcp__")}


async def test_a_tool_works_beside_the_built_in_of_its_name_and_gets_its_env_and_no_key(world, monkeypatch):
    monkeypatch.setenv("TEA", "green")
    reads = [call("mcp__sample__read_file", name=name) for name in ("Mine", "NEXFORGE_API_KEY")]
    async with connected(world, SAMPLE_SERVER | {"env": {"Mine": "${TEA} tea"}}) as chat:
        told = await world.told(chat, ADD, *reads, call("read_file", path="greeting.py"), call("mcp__sample__add"))
    assert told[:3] == ["42", "green tea", "unset"] and "def greet" in told[3] and told[4].startswith("Error")


async def test_a_server_over_streamable_http_works_and_its_death_does_not_end_the_turn(world):
    port = free_port()
    with subprocess.Popen([sys.executable, *SAMPLE_SERVER["args"], str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: is_open(port))
            async with connected(world, {"name": "sample", "url": f"http://127.0.0.1:{port}/mcp"}) as chat:
                added, crashed, again = await world.told(chat, ADD, call("mcp__sample__crash"), ADD)
        finally:
            process.kill()
    assert added == "42" and crashed.startswith("Error") and again.startswith("Error")


@pytest.mark.parametrize(("setting", "questions"), [({}, 1), ({"require_approval": False}, 0)])
async def test_a_call_needs_approval_unless_its_server_is_exempt(world, setting, questions):
    async with connected(world, SAMPLE_SERVER | setting, mode="review") as chat:
        assert await world.told(chat, ADD) == ["42"]
    assert len(world.seen(Proposal)) == questions


async def test_the_whitelist_and_the_limit_choose_the_tools_and_the_cut_is_announced(world):
    servers = [SAMPLE_SERVER | {"tools": ["add", "crash", "typo"]}, SAMPLE_SERVER | {"name": "off", "enabled": False}]
    async with connected(world, *servers, max_tools=1) as chat:
        await world.told(chat, ADD)
    assert offered(world.to_developer[0]) == {"mcp__sample__add"}
    assert "left out: mcp__sample__crash" in world.notices and "no tool typo" in world.notices


async def test_a_crash_and_a_stall_are_told_and_the_next_call_works(world):
    async with connected(world, SAMPLE_SERVER, call_timeout=2) as chat:
        told = await world.told(chat, call("mcp__sample__crash"), ADD, call("mcp__sample__stall"), ADD)
    assert "ended during the call" in told[0] and "call_timeout" in told[2] and told[1::2] == ["42", "42"]


async def test_each_failure_to_start_has_its_cause(world):
    with closed_port() as port:
        servers = [
            {"name": "missing", "command": "no-such-server"},
            {"name": "broken", "command": "sh", "args": ["-c", "echo 缺少令牌 >&2; exit 1"]},
            {"name": "nothing"},
            {"name": "dead", "url": f"http://127.0.0.1:{port}/mcp"},
        ]
        async with connected(world, *servers) as chat:
            causes = [server.cause for server in chat.extensions.servers]
    assert all(
        word in cause.lower()
        for word, cause in zip(["not found", "缺少令牌", "either", "connect"], causes, strict=True)
    )


async def test_a_silent_server_holds_up_no_turn_and_is_ended(world):
    world.configure(mcp={"servers": [{"name": "silent", "command": "sleep 300"}], "connect_timeout": 200})
    async with world.chat() as chat:
        await world.told(chat, call("list_dir"))
        assert chat.extensions.servers[0].state == "connecting" and "still starting" in world.notices
        await until(world.sleepers)
    assert not world.sleepers()


async def test_a_server_that_timed_out_is_not_waited_for_by_the_next_run(world):
    async with connected(world, {"name": "silent", "command": "sleep 300"}, connect_timeout=0.2):
        assert "mcp.connect_timeout" in world.notices
    async with world.chat() as chat:
        assert not chat.extensions.servers[0].is_worth_waiting_for


async def test_remembered_tools_are_offered_while_their_server_starts(world):
    async with connected(world, SAMPLE_SERVER):
        pass
    async with world.chat() as chat:
        assert await world.told(chat, ADD) == ["42"]


def test_a_goals_developer_gets_the_tools_and_its_director_never(world):
    world.configure(mcp={"servers": [SAMPLE_SERVER]})
    world.script([ADD, PLAN, ACHIEVED], [ADD, FIX, REPORT])
    assert world.nf("goal", "run", GOAL, "--check", CHECK, "--yes").returncode == 0
    assert world.to_developer[1].news == "42" and "no tool named" in world.to_director[1].news
    assert not any(map(offered, world.to_director))


async def test_a_tool_that_a_server_adds_is_heard_of(world):
    async with connected(world, SAMPLE_SERVER) as chat:
        await world.told(chat, call("mcp__sample__unlock"))
        await until(lambda: "mcp__sample__answer" in [tool.name for tool in chat.extensions.tools()])


async def test_a_tools_picture_reaches_the_model_scaled(world):
    world.put("shot.png", picture((3136, 200)))
    camera = SAMPLE_SERVER | {"args": [str(ROOT / "tests/agent/extensions/picture_server.py")]}
    async with connected(world, camera) as chat:
        [told] = await world.told(chat, call("mcp__sample__shoot"))
    assert "Here.\n[picture 1 of shoot: 3136x200 pixels, scaled to 1568x100]\n[A picture that cannot be shown" in told
    assert str(world.to_developer[-1].messages).count("data:image/png") == 1
