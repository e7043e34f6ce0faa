import pytest

from tests.tui.user import open_app
from tests.world import KEY, REPORT, has_mode


@pytest.fixture(autouse=True)
def first_start(world, monkeypatch):
    for name in ("API_KEY", "BASE_URL", "MODEL", "DIRECTOR_MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}")
    world.configure(models={"base_url": world.model.url})


@pytest.mark.slow
async def test_a_key_is_checked_before_it_is_saved_and_is_never_shown(world):
    world.model.key = KEY
    world.script(developer=[REPORT])
    async with open_app(world, (80, 24), ready="start Ollama or llama.cpp") as user:
        await user.send("sk-wrong")
        await user.see("refused this key")
        assert not world.places.key_file.exists() and "sk-wrong" not in user.screen
        await user.send(f" {KEY} ")
        await user.see("F1 help")
        await user.send("Hi")
        await user.see(REPORT.text)
    assert has_mode(world.places.key_file, 0o600)
    assert world.to_developer[0].headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.slow
async def test_f2_chooses_another_provider_which_then_stays_chosen(world):
    world.put(world.places.models_file, f'[[provider]]\nname = "qwen"\nbase_url = "{world.model.url}"')
    world.model.script("qwen-plus", REPORT)
    async with open_app(world, (80, 24), ready="Paste your DeepSeek") as user:
        await user.press("f2", "down", "enter")
        await user.see("Paste your qwen")
        await user.send(KEY)
        await user.see("qwen-plus · review")
    config = world.config()
    assert (config.settings.models.provider, config.keys.key_for("qwen")) == ("qwen", KEY)


async def test_a_provider_without_a_default_model_offers_its_list_and_keeps_its_address(world):
    world.configure(models={"provider": "openai"})
    world.model.script("gpt-5-small", REPORT)
    async with open_app(world, (80, 24), ready="Paste your OpenAI", login=True) as user:
        await user.send(KEY)
        await user.see("Models of OpenAI")
        await user.press("enter")
        await user.see("gpt-5-small · review")
    assert world.config().settings.models.base_url == world.model.url


async def test_a_local_server_is_found_and_needs_no_key(world):
    world.model.script("tiny[1]:7b", REPORT)
    async with open_app(world, (80, 24), ready="llama.cpp · tiny[1]:7b") as user:
        await user.press("tab", "enter")
        await user.see("F1 help")
        await user.send("Hi")
        await user.see(REPORT.text)
        assert "tiny[1]:7b · review · $0.00" in user.status_bar
    assert world.config().settings.models.provider == "ollama" and not world.places.key_file.exists()
