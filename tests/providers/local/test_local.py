"""With the real hub client and the real llama-server."""

import asyncio
import contextlib
import json
import os
import shutil

import httpx
import numpy
import psutil
import pytest

from nexforge.base.errors import DownloadWanted, UserError
from nexforge.events import Usage
from nexforge.goal.roles.markers import PLAN_FORM, REVIEW_FORM, read_markers
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import ModelError
from nexforge.providers.local.conversion import convert
from nexforge.providers.local.installed import InstalledModel, add_installed_model, installed_models
from nexforge.providers.local.server import MOST_STARTS, LocalServer
from nexforge.providers.messages import Form, Request, ToolSchema, UserMessage
from nexforge.tools.builtin import ALL_TOOLS
from tests.loopback import closed_port
from tests.parts import need
from tests.providers.local.tiny import WINDOW, hub, logits_after, published
from tests.tui.user import open_app
from tests.world import REPORT, eventually


@pytest.fixture(autouse=True)
def no_key(world, monkeypatch):
    need("llama-server")
    for name in ("API_KEY", "BASE_URL", "MODEL", "DIRECTOR_MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}")
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    monkeypatch.setenv("LLAMA_ARG_TOP_K", "1")  # no chance
    world.configure(models={"max_output_tokens": 40})


@pytest.fixture
def gguf(world):
    for name, data in published().items():
        world.put(world.root / "published" / name, data)
    convert(world.root / "published", world.root / "tiny.gguf", "Q8_0")
    return world.root / "tiny.gguf"


@pytest.fixture
def installed(world, gguf):
    add_installed_model(world.home, "tiny", InstalledModel(str(gguf), WINDOW))
    world.configure(models={"provider": "local", "model": "tiny"})


@contextlib.asynccontextmanager
async def client_of(world):
    config = world.config()
    client = ModelClient(config, developer_endpoint(config), "assistant", world.events.append, patience=5)
    try:
        yield client
    finally:
        await client.close()


def servers_of(process):
    ours = psutil.Process(process).children(recursive=True)
    return [each for each in psutil.process_iter(["name"]) if each.info["name"] == "llama-server" and each in ours]


@pytest.mark.slow
def test_a_model_is_fetched_with_a_progress_bar_and_then_answers_with_no_key(world, monkeypatch):
    with hub(monkeypatch, {"a/tiny": published()}) as server:
        done = world.nf("--local", "a/tiny", "--yes")
        assert (done.returncode, "now uses it" in done.stdout) == (0, True)
        assert "model.safetensors: 100%|" in done.stderr and "config.json" not in done.stderr
        asked = len(server.asked)
        assert world.nf("--local", "a/tiny").returncode == 0 and len(server.asked) == asked
    events = [json.loads(line) for line in world.nf("--json", "Hello").stdout.splitlines()]
    usage = next(each for each in events if each["type"] == "usage")
    assert (usage["estimated"], usage["cost_usd"]) == (False, 0) and usage["output_tokens"]
    assert next(each for each in events if each["type"] == "context")["window"] == WINDOW
    assert "tiny-Q8_0.gguf" in world.nf("doctor").stdout


@pytest.mark.slow
def test_no_weights_are_fetched_without_a_yes(world, monkeypatch):
    with hub(monkeypatch, {"a/tiny": published()}) as server:
        assert world.nf("--local", "a/tiny").returncode == 2
        refused = world.nf("--provider", "local", "-m", "a/tiny", "Hello")
    assert (refused.returncode, "nf --local a/tiny" in refused.stderr) == (2, True)
    assert not any("safetensors" in each.path for each in server.asked) and not installed_models(world.home)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quant", "taken"),
    [("", ["m-Q4_K_M.gguf"]), (":q8_0", ["Q8_0/m-00001-of-00002.gguf", "Q8_0/m-00002-of-00002.gguf"])],
)
def test_of_many_files_one_model_is_taken_whole(world, monkeypatch, gguf, quant, taken):
    names = ["mmproj-Q4_K_M.gguf", "m-Q2_K.gguf", "m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf"]
    names += ["Q8_0/m-00001-of-00002.gguf", "Q8_0/m-00002-of-00002.gguf"]
    with hub(monkeypatch, {"a/m": {name: gguf.read_bytes() for name in names}}) as server:
        assert world.nf("--local", f"a/m{quant}", "-y").returncode == 0
    assert sorted({each.path.split("/", 5)[5] for each in server.asked if "/resolve/" in each.path}) == taken
    assert installed_models(world.home)[f"a/m{quant}"].file.endswith(taken[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("a/absent", "HTTP 404"),
        ("a/other", "has no GGUF file"),
        ("a/torn", "could not be converted"),
        ("a/odd", "m-Q2_K.gguf, m-Q3_K.gguf"),
        ("a/odd:Q2_K", "not a whole GGUF model"),
        ("not a name", "could not be fetched"),
        ("absent.gguf", "absent.gguf"),
    ],
)
def test_what_cannot_be_used_is_named_and_changes_no_setting(world, monkeypatch, name, told):
    before = world.places.user_config.read_text()
    repositories = {
        "a/other": published(architectures=["MambaForCausalLM"]),
        "a/torn": published() | {"model.safetensors": b"torn"},
        "a/odd": {"m-Q2_K.gguf": b"GGUF", "m-Q3_K.gguf": b"GGUF"},
    }
    with hub(monkeypatch, repositories):
        done = world.nf("--local", name, "-y")
    assert done.returncode == 2 and told in done.stderr
    assert world.places.user_config.read_text() == before and not list(world.home.glob("models/*"))


@pytest.mark.slow
def test_a_dead_hub_and_a_missing_server_are_told_with_their_cure(world, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        assert "HF_ENDPOINT names a mirror" in world.nf("--local", "-y").stderr
        monkeypatch.setenv("PATH", "")
        assert "brew install llama.cpp" in world.nf("--local", "-y").stderr


@pytest.mark.slow
def test_a_file_of_the_users_is_used_where_it_lies_and_no_other_is(world, gguf):
    world.configure(models={"provider": "local", "model": str(gguf)})
    assert "is not on this machine" in world.nf("Hello").stderr
    assert world.nf("--local", str(gguf)).returncode == 0
    assert developer_endpoint(world.config()).installed == InstalledModel(str(gguf), WINDOW)


async def test_a_converted_model_computes_what_its_published_weights_do(world, gguf):
    server, text = LocalServer(str(gguf), WINDOW, world.home, os.environ), "TheOrderOfTheseLettersMatters"
    await server.ready_for("test", lambda: None)
    try:
        body = {"prompt": text, "n_predict": 1, "n_probs": 20, "temperature": 0}
        assert httpx.post(f"{server.url}/completion", json=body).status_code == 401
        answer = httpx.post(f"{server.url}/completion", json=body, headers={"Authorization": f"Bearer {server.key}"})
    finally:
        server.release("test")
    logits = logits_after(text)
    expected = logits - numpy.log(numpy.exp(logits).sum())
    for each in answer.json()["completion_probabilities"][0]["top_logprobs"]:
        assert each["logprob"] == pytest.approx(expected[each["id"]], abs=0.25)


async def test_users_share_one_server_which_comes_back_after_a_crash_and_goes_with_the_last(world, installed):
    hello = Request("", [UserMessage("Hello")])
    async with client_of(world) as one:
        async with client_of(world) as other:
            await one.complete(hello), await other.complete(hello)
        [server] = servers_of(os.getpid())
        server.kill()
        await one.complete(hello)
        assert len(servers_of(os.getpid())) == 1 and world.notices.count("Loading tiny") == 2
    assert not servers_of(os.getpid())


@pytest.mark.slow
def test_the_server_dies_with_a_killed_nf(world, installed):
    process = world.start("goal", "run", "Anything", "--check", "false", "--yes")
    eventually(lambda: servers_of(process.pid))
    [server] = servers_of(process.pid)
    process.kill()
    eventually(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


async def test_a_model_that_does_not_load_fails_the_turn_with_its_log(world, installed, gguf):
    gguf.write_bytes(gguf.read_bytes()[:9000])
    async with client_of(world) as client:
        with pytest.raises(ModelError, match=r"(?s)did not start: .*error.*llama-server\.log"):
            await client.complete(Request("", [UserMessage("Hello")]))


@pytest.fixture
def server_script(world, monkeypatch):
    """Puts a shell script in front of llama-server. It has the real one as `$REAL`, and each start is counted."""

    def install(body):
        script = world.root / "bin" / "llama-server"
        world.put(script, f'#!/bin/sh\nREAL="{shutil.which("llama-server")}"\necho >> starts\n{body}\n')
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")

    return install


async def failure_of_a_turn(world):
    async with client_of(world) as client:
        with pytest.raises(ModelError) as failure:
            await client.complete(Request("", [UserMessage("Hello")]))
    return str(failure.value)


def starts(world):
    return (world.home / "starts").read_text().count("\n")


async def test_an_error_that_the_log_lost_is_found_by_another_start(world, installed, server_script):
    server_script('[ $(wc -l < starts) = 1 ] || echo "error: unknown architecture"; echo "loading model"; exit 1')
    assert "did not start: error: unknown architecture\n" in await failure_of_a_turn(world)
    assert starts(world) == 2


async def test_two_roles_that_wait_for_one_server_both_get_its_second_start(world, installed, server_script):
    server_script('[ $(wc -l < starts) = 1 ] && exit 1; exec "$REAL" "$@"')
    request = Request("", [UserMessage("Hello")])
    async with client_of(world) as first, client_of(world) as second:
        replies = await asyncio.gather(first.complete(request), second.complete(request))
    assert all(reply.text for reply in replies)
    assert starts(world) == 2


@pytest.mark.parametrize(("ending", "code"), [("exit 1", 1), ("kill -9 $$", 137)])
async def test_a_line_that_is_no_error_is_not_given_as_the_cause(world, installed, server_script, ending, code):
    server_script(f'echo "warn: the port is set twice"; {ending}')
    assert (await failure_of_a_turn(world)).splitlines()[:2] == [
        f"The local model did not start: llama-server ended with exit code {code}.",
        "The last line of its log: warn: the port is set twice",
    ]
    assert starts(world) == MOST_STARTS


async def test_a_server_that_loads_too_long_is_not_started_again(world, installed, server_script, monkeypatch):
    server_script("exec sleep 600")
    monkeypatch.setattr("nexforge.providers.local.server.LOADING_SECONDS", 0)
    monkeypatch.setattr("nexforge.providers.local.server.QUICK_SECONDS", 0)
    started = []
    start = LocalServer._start
    monkeypatch.setattr(LocalServer, "_start", lambda self: started.append(self) or start(self))
    assert "did not start: it was still loading" in await failure_of_a_turn(world)
    assert len(started) == 1


async def test_under_the_grammar_even_random_weights_call_real_tools_and_write_markers(world, installed):
    world.configure(models={"max_output_tokens": 1500})
    tools = {tool.name: ToolSchema(tool.name, "", tool.parameters) for tool in ALL_TOOLS}
    async with client_of(world) as client:
        for offered in (["git_status", "git_diff"], ["list_jobs", "stop_job", "git_status"]):
            request = Request("", [UserMessage("Go")], [tools[name] for name in offered], form=Form("", "git_status"))
            [call] = (await client.complete(request)).calls
            assert call.name in offered and call.name != "git_status"
        for form in (PLAN_FORM, REVIEW_FORM):
            said = read_markers((await client.complete(Request("", [UserMessage("Go")], form=Form(form)))).text)
            assert said.next or said.achieved
    assert "offered as text" in world.notices and not any(each.estimated for each in world.seen(Usage))


@pytest.mark.slow
async def test_a_provider_of_the_users_by_the_same_name_stays_theirs(world):
    world.put(world.places.models_file, f'[[provider]]\nname = "local"\nbase_url = "{world.model.url}"\nmodels = ["m"]')
    world.model.script("m", REPORT)
    assert world.nf("--provider", "local", "Hello").stdout.strip() == REPORT.text
    assert "return_progress" not in world.model.requests[0].body
    assert "Rename it" in world.nf("--local").stderr


async def test_the_first_start_offers_the_download(world):
    async with open_app(world, (80, 24), ready="F3 downloads") as user:
        await user.press("f3")
    assert isinstance(user.app.return_value, DownloadWanted) and isinstance(user.app.return_value, UserError)
