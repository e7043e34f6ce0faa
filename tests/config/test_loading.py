import json
import re
import tempfile
import tomllib
from pathlib import Path

import msgspec
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.base.wording import language
from nexforge.config.keys import MASK, save_key
from nexforge.config.loading import load_config
from nexforge.config.settings import Settings
from nexforge.config.toml_files import read_toml, save_values
from tests.world import KEY, ROOT, has_mode

EXAMPLE = (ROOT / "config.example.toml").read_text()


def with_user_file(world, content):
    world.put(world.places.user_config, content)
    return world.config()


def test_the_example_lists_every_setting_at_its_default():
    defaults = msgspec.to_builtins(Settings())
    del defaults["models"]["pricing"], defaults["mcp"]["servers"], defaults["hooks"]
    assert tomllib.loads(EXAMPLE) == json.loads(json.dumps(defaults))


def test_the_example_loads_without_a_warning_with_its_price_switched_on(world):
    config = with_user_file(world, re.sub(r"(?m)^# (\[models\.|\[\[|\w+ = )", r"\1", EXAMPLE))
    assert config.warnings == ()
    assert config.settings.models.pricing["qwen-plus"].output == 3


def test_flags_outrank_the_environment_then_the_project_then_the_user(world, monkeypatch):
    world.configure(models={"model": "user"}, ui={"max_rounds": 5})
    world.put(".nexforge/config.toml", '[models]\nmodel = "project"')
    monkeypatch.setenv("NEXFORGE_MODEL", "environment")
    assert load_config(world.places, {"models": {"model": "flag"}}).settings.models.model == "flag"
    assert world.config().settings.models.model == "environment"
    monkeypatch.delenv("NEXFORGE_MODEL")
    assert (world.config().settings.models.model, world.config().settings.ui.max_rounds) == ("project", 5)


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff[ui]\r\nmode = "safe"\r\nmax_rounds = 7\r\ndirector_tools = false\r\n',
        '```toml\n[ui]\n\u00a0 mode =\u00a0"safe"\nmax_rounds\u3000= 7\ndirector_tools = false\n```\n',
        '[UI]\nMode = " Safe "\nmax-rounds = "7"\ndirector_tools = "No"\n',
        '# 注释\n[ui]\nmode = "safe"\nmax_rounds = 7\ndirector_tools = false\n'.encode("gbk"),
        '[ui]\nmode = "safe"\nmax_rounds = 7.0\ndirector_tools = false\n'.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(world, content):
    config = with_user_file(world, content)
    ui = config.settings.ui
    assert (ui.mode, ui.max_rounds, ui.director_tools, config.warnings) == ("safe", 7, False, ())


@given(st.text("a \u00a0\u3000`#'\"\\\n", max_size=12), st.booleans())
def test_a_string_is_read_as_it_was_written_whatever_it_holds(text, multiline):
    with tempfile.TemporaryDirectory() as folder:
        file, written = Path(folder, "a.toml"), tomlkit.string(text, multiline=multiline).as_string()
        file.write_text(f"# it's\na =\u00a0{written}\nb =\u00a0'\u00a0'")
        assert read_toml(file) == {**tomllib.loads(f"a = {written}"), "b": "\u00a0"}


def test_supervised_is_review(world):
    assert with_user_file(world, '[ui]\nmode = "supervised"').settings.ui.mode == "review"


@pytest.mark.parametrize(
    ("content", "nearest"), [("[ui]\nmax_round = 3", "ui.max_rounds"), ("[goal]\nmax_rounds = 3", "ui.max_rounds")]
)
def test_an_unknown_key_warns_and_names_the_nearest(world, content, nearest):
    [warning] = with_user_file(world, content).warnings
    assert f"nearest is {nearest}" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[ui\n", "line 1"),
        ('[ui]\nmode = "yolo"', "auto, edits, review, safe, sandbox"),
        ("[ui]\nmax_rounds = -1", "ui.max_rounds"),
        ("[network]\nidle_timeout = nan", "network.idle_timeout"),
        ("[ui]\nmode = “safe”", "LEFT DOUBLE QUOTATION MARK"),
        ("[ui]\nmax_rounds ＝ 7", "FULLWIDTH EQUALS SIGN"),
        ("ui = 3", "ui has a wrong value"),
        ("version = 2", "version"),
        ("[ui]\nmax_rounds = 1\nMax_Rounds = 2", "twice"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "limit"),
    ],
    ids=range(11),
)
def test_a_broken_file_is_named_with_the_cause(world, content, cause):
    with pytest.raises(UserError, match=rf"config\.toml.*{cause}"):
        with_user_file(world, content)


def test_a_retired_model_in_a_file_becomes_its_successor(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_MODEL")
    config = with_user_file(world, '[models]\nmodel = "deepseek-reasoner"')
    assert config.settings.models.model == "deepseek-flash" and "retired" in config.warnings[0]


def test_a_projects_file_cannot_redirect_the_key_or_switch_approvals_off(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_BASE_URL")
    world.put(".nexforge/config.toml", '[ui]\nmode = "auto"\n[models]\nbase_url = "http://elsewhere.invalid"')
    config = world.config()
    assert (config.settings.ui.mode, config.settings.models.base_url, len(config.untrusted)) == ("review", "", 2)


def test_another_provider_by_flag_does_not_inherit_the_files_address(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_BASE_URL")
    world.configure(models={"provider": "llama.cpp", "base_url": "http://lab.invalid"})
    assert load_config(world.places, {"models": {"provider": "Qwen"}}).settings.models.base_url == ""


@pytest.mark.parametrize(
    ("variable", "setting", "locale", "chosen"),
    [("", "", "zh_CN.UTF-8", "zh"), ("", "en", "zh_CN.UTF-8", "en"), ("zh", "en", "C", "zh"), ("", "", "de_DE", "en")],
)
def test_the_language_is_the_variable_then_the_setting_then_the_locale(
    world, monkeypatch, variable, setting, locale, chosen
):
    monkeypatch.setenv("NEXFORGE_LANG", variable)
    monkeypatch.setenv("LANG", locale)
    with_user_file(world, f'[ui]\nlang = "{setting}"')
    assert language() == chosen


def test_saving_a_value_changes_nothing_else(world):
    before = "\ufeff# mine\r\n[UI]\r\nGoal_Mode = false  # why\r\n\r\n[goal]\r\ncheck_timeout = 5\r\n"
    file = world.put("settings.toml", before)
    save_values(file, "ui", {"goal_mode": True})
    assert file.read_bytes() == before.replace("false", "true").encode()


def test_a_broken_file_is_not_saved_over(world):
    file = world.put("settings.toml", "[ui\n")
    with pytest.raises(UserError):
        save_values(file, "ui", {"goal_mode": True})
    assert file.read_text() == "[ui\n"


def test_a_key_is_saved_for_its_owner_alone_and_the_environment_outranks_it(world, monkeypatch):
    world.put(world.places.key_file, '[keys]\nqwen = "qwen-key"\n').chmod(0o644)
    save_key(world.places.key_file, "deepseek", "saved-key")
    assert has_mode(world.places.key_file, 0o600)
    assert world.config().keys.key_for("deepseek") == KEY
    monkeypatch.delenv("NEXFORGE_API_KEY")
    assert [world.config().keys.key_for(name) for name in ("deepseek", "qwen")] == ["saved-key", "qwen-key"]
    monkeypatch.setenv("DEEPSEEK_API_KEY", "usual-key")
    assert world.config().keys.key_for("deepseek") == "usual-key"


def test_a_key_is_masked_in_text_and_absent_from_a_commands_environment(world, monkeypatch):
    monkeypatch.setenv("MY_HEADER", f"Bearer {KEY}")
    config = world.config()
    assert config.keys.mask(f"a {KEY} b") == f"a {MASK} b"
    assert KEY not in f"{config.keys.environment()} {config}" and "PATH" in config.keys.environment()


def test_a_projects_file_can_tighten_the_sandbox_and_neither_loosen_it_nor_run_a_command(world):
    world.put(".nexforge/config.toml", '[goal]\nsandbox = "OFF"\non_finish = "x"\nsandbox_writable = "~"\n')
    config = world.config()
    assert config.settings.goal == Settings().goal and len(config.untrusted) == 3
    world.put(".nexforge/config.toml", '[goal]\nsandbox = true\nsandbox_network = "no"\n')
    config = world.config()
    assert (config.settings.goal.sandbox, config.settings.goal.sandbox_network, config.untrusted) == ("on", False, ())
