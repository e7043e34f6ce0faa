import pytest

from nexforge.chat.allowed import Rule
from tests.scripted_model import ScriptedModel, call, hang, say
from tests.tui.user import open_app
from tests.world import DIRECTOR, FIX, KEY, REPORT, SAMPLE_SERVER, WRONG, shell

pytestmark = pytest.mark.slow

OTHER_KEY = "sk-another-key-0123456789"


@pytest.fixture
def lab(world):
    with ScriptedModel() as model:
        model.script("small", say("From small"))
        model.script("large", say("From large"))
        world.put(world.places.models_file, f'[[provider]]\nname = "lab"\nbase_url = "{model.url}"\n')
        yield model


@pytest.fixture
def from_files(world, monkeypatch):
    for name in ("API_KEY", "BASE_URL", "MODEL", "DIRECTOR_MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}")
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    world.configure(models={"base_url": world.model.url})


async def test_a_model_and_thinking_hold_at_once_and_at_the_next_start_in_this_project(world, from_files):
    before = world.places.user_config.read_text()
    world.script([REPORT])
    async with open_app(world) as user:
        await user.send("/model pro")
        await user.until(lambda: DIRECTOR in user.status_bar)
        await user.send("/think")
        await user.see("Thinking is off")
        await user.send("Hi")
        await user.see(REPORT.text)
    config = world.config()
    assert world.to_director[0].body["thinking"] == {"type": "disabled"} and not config.untrusted
    assert (config.settings.models.model, config.settings.models.thinking) == (DIRECTOR, False)
    assert world.places.user_config.read_text() == before


async def test_a_provider_is_picked_with_its_model_and_gets_no_other_key(world, from_files, lab):
    async with open_app(world, (80, 24)) as user:
        await user.send("/provider ")
        await user.see("Anthropic")
        await user.press(*"lab", "enter")
        await user.see("Models of lab")
        await user.press("down", "enter")
        await user.see("Model: large (lab)")
        await user.send("Hi")
        await user.see("From large")
        await user.send("/provider director deepseek")
        await user.see("The director's model: deepseek-flash")
    models = world.config().settings.models
    assert (models.provider, models.director_provider) == ("lab", "deepseek")
    assert "Authorization" not in lab.requests[0].headers


async def test_a_provider_is_not_saved_where_the_generic_key_would_follow_it(world, lab):
    world.put(world.places.models_file, world.places.models_file.read_text() + 'models = ["small"]')
    async with open_app(world) as user:
        await user.send("/model small")
        await user.see("It holds until you quit")
        await user.send("Hi")
        await user.see("From small")
    assert world.config().settings.models.provider == "deepseek" and "Authorization" not in lab.requests[0].headers


async def test_a_key_is_checked_used_and_kept_off_the_screen_and_out_of_the_history(world, from_files, lab):
    lab.key = OTHER_KEY
    async with open_app(world) as user:
        await user.send("/key lab sk-wrong-wrong-wrong")
        await user.see("refused this key")
        await user.press("up")
        assert not world.places.key_file.exists() and "sk-wrong" not in user.screen
        await user.send("/key lab")
        await user.see("Paste your lab API key")
        await user.paste(OTHER_KEY)
        assert OTHER_KEY not in user.screen
        await user.press("enter")
        await user.see("is saved")
    assert world.config().keys.key_for("lab") == OTHER_KEY


async def test_the_model_does_not_change_under_a_running_turn(world):
    world.script(developer=[hang()])
    async with open_app(world) as user:
        await user.send("Hi")
        await user.send("/model pro")
        await user.see("still running")


async def test_cost_shows_tokens_money_the_window_and_the_balance(world):
    world.configure(models={"pricing": {"flash": {"input_cache_hit": 0, "input_cache_miss": 100, "output": 0}}})
    world.script(developer=[say("One", usage=(1000, 750, 5))])
    world.nf("Earlier")
    async with open_app(world) as user:
        await user.until(lambda: "$0.0250" in user.status_bar)
        await user.send("Hi")
        await user.until(lambda: "$0.0500" in user.status_bar)
        await user.send("/cost")
        for text in ("1,000 tokens sent (75% cached), 5 written", "runs: $0.0500", "1,000,000 tokens", "Balance: ¥100"):
            await user.see(text)


async def test_f7_shows_the_risk_then_adds_the_tools_and_is_remembered(world):
    world.script(developer=[REPORT])
    async with open_app(world, (80, 24)) as user:
        for key in "ny":
            assert "🔧" not in user.status_bar
            await user.press("f7")
            await user.see("any host")
            await user.press(key)
        await user.until(lambda: "🔧" in user.status_bar)
        await user.send("Hi")
        await user.see(REPORT.text)
    assert "run_remote" in world.to_developer[0].tools and world.config().settings.ui.ops_mode


async def test_a_allows_a_command_until_that_is_cleared_and_undo_takes_an_edit_back(world):
    world.script(developer=[shell("true"), shell("true"), FIX, REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Go")
        await user.see("a  always here, for exactly this command")
        await user.press("a", "enter")
        await user.see("Make this change?")
        assert "always" not in user.screen
        await user.press("y")
        await user.until(lambda: REPORT.text in user.screen and "Working" not in user.screen)
        await user.send("/undo")
        await user.see("Taken back: greeting.py")
        assert user.app.context.chat.allowed.rules == [Rule("command", "true")]
        await user.send("/allowed clear")
        await user.see("Nothing. Press a")
    assert world.read("greeting.py") == WRONG


async def test_trust_starts_the_projects_servers_and_mcp_shows_each_state(world):
    world.put(".nexforge/config.toml", '[[mcp.servers]]\nname = "gone"\ncommand = "no-such-server"\n')
    world.configure(mcp={"servers": [SAMPLE_SERVER]})
    world.script(developer=[call("mcp__sample__add", a=1, b=2), REPORT])
    async with open_app(world, ready="Ignored until you trust") as user:
        await user.send("/trust")
        await user.see("no-such-server")
        await user.press("y")
        await user.see("project is trusted")
        await user.until(
            lambda: [each.state for each in user.app.context.chat.extensions.servers] == ["ready", "failed"]
        )
        await user.send("/mcp")
        for text in ("✓ sample · ready · 5 of 5", "✗ gone · failed", "no-such-server was not found"):
            await user.see(text)
        await user.send("Add")
        await user.see("Call this tool?")
        await user.press("y")
        await user.see(REPORT.text)
    assert world.to_developer[1].news == "3"


async def test_jobs_are_listed_and_stopped(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[call("run_background", command="sleep 300"), REPORT])
    async with open_app(world) as user:
        await user.send("Go")
        await user.see(REPORT.text)
        await user.send("/jobs")
        await user.see("1  sleep 300")
        await user.send("/jobs stop")
        await user.until(lambda: "None is running" in user.screen and not world.sleepers())
