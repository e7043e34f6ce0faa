import pytest

from nexforge.base.errors import UserError
from nexforge.config.loading import load_config
from nexforge.providers.endpoint import developer_endpoint
from tests.scripted_model import ScriptedModel
from tests.world import ACHIEVED, DIRECTOR, FIX, KEY, PLAN, REPORT

LAB = '[[provider]]\nname = "Lab"\ntype = "openai"\nbase_url = "http://lab.invalid/v1"\napi_key = "lab-key"\n'
LAB += 'models = ["small", "大"]\ndefault_model = "大"\ncontext_window = 32000\n'


@pytest.fixture
def declare(world, monkeypatch):
    for name in ("API_KEY", "BASE_URL", "MODEL", "DIRECTOR_MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}")

    def declared(content, **flags):
        world.put(world.places.models_file, content)
        return load_config(world.places, {"models": flags})

    return declared


@pytest.mark.parametrize(
    "content",
    [
        LAB,
        "\ufeff" + LAB.replace("\n", "\r\n"),
        LAB.encode("utf-16"),
        f"# 实验室的模型\n{LAB}".encode("gbk"),
        LAB.replace("[[provider]]", "[Provider]").replace("base_url", "Base-URL").replace('"openai"', '"OpenAI"'),
        LAB.replace('["small", "大"]', '"small， 大"')
        .replace("32000", '"32,000"')
        .replace("/v1", "/v1/chat/completions"),
        LAB.replace('[[provider]]\nname = "Lab"', "[providers.lab]"),
    ],
    ids=range(7),
)
def test_models_toml_as_people_save_it_reads_as_the_clean_one(declare, content):
    config = declare(content)
    endpoint = developer_endpoint(config)
    assert (endpoint.base_url, endpoint.model, endpoint.key) == ("http://lab.invalid/v1", "大", "lab-key")
    assert (endpoint.declared_window, config.providers["lab"].models, config.warnings) == (32000, ("small", "大"), ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [(LAB * 2, "Lab"), (LAB.replace('"openai"', '"soap"'), "anthropic, openai"), ("version = 2", "version")],
)
def test_a_broken_models_toml_is_named_with_the_cause(declare, content, cause):
    with pytest.raises(UserError, match=rf"models\.toml.*{cause}"):
        declare(content)


def test_a_listed_model_brings_its_provider_and_no_other_providers_key(declare, monkeypatch):
    monkeypatch.setenv("NEXFORGE_API_KEY", KEY)
    keyless = LAB.replace('api_key = "lab-key"\n', "")
    assert developer_endpoint(declare(keyless)).provider == "deepseek"
    endpoint = developer_endpoint(declare(keyless, model="small"))
    assert (endpoint.provider, endpoint.model, endpoint.key) == ("lab", "small", "")


def test_a_key_in_models_toml_may_name_a_variable_and_is_masked(declare, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    keys = declare(LAB.replace("lab-key", "${LAB_KEY}")).keys
    assert keys.key_for("lab") == KEY and KEY not in keys.mask(KEY) and "LAB_KEY" not in keys.environment()


async def test_each_role_can_have_its_own_provider_and_key(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_DIRECTOR_MODEL")
    with ScriptedModel() as lab:
        world.put(world.places.models_file, LAB.replace("http://lab.invalid", lab.url))
        world.configure(models={"director_provider": "lab"})
        lab.script("大", PLAN, ACHIEVED)
        world.script(developer=[FIX, REPORT])
        assert (await world.goal().run()).status == "achieved" and not world.model.asked(DIRECTOR)
    keys = [{request.headers["Authorization"] for request in server.requests} for server in (lab, world.model)]
    assert keys == [{"Bearer lab-key"}, {f"Bearer {KEY}"}]


def test_an_outdated_value_converges_once_and_the_rest_of_its_file_stays(world, declare):
    before = '\ufeff# mine\r\n[Models]\r\nModel = "deepseek-chat"  # why\r\nthinking = false\r\n'
    file = world.put(world.places.user_config, before)
    assert "retired" in world.config().warnings[0] and not world.config().warnings
    assert file.read_bytes() == before.replace("deepseek-chat", "deepseek-flash").encode()


def test_a_name_that_deepseek_retired_stays_at_another_server(world, declare):
    assert developer_endpoint(declare(LAB.replace("大", "deepseek-chat"))).model == "deepseek-chat"
