import ast
import re
import string
import typing

import pytest

from nexforge.base.wording import catalogue, template
from nexforge.events import Status
from nexforge.goal.machine.state import Stage
from nexforge.tui.slash_commands import COMMANDS
from tests.world import ROOT


@pytest.fixture(scope="module")
def nodes():
    return [node for file in (ROOT / "src").rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))]


def calls_of(function, nodes):
    """Those whose first argument is written out."""
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function]
    return [call for call in calls if isinstance(call.args[0], ast.Constant)]


def placeholders(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


def test_every_entry_is_in_both_languages_with_the_same_placeholders():
    for key, entry in catalogue().items():
        assert set(entry) == {"en", "zh"}, key
        assert placeholders(entry["en"]) == placeholders(entry["zh"]), key
        assert {language: template(key, language) for language in entry} == entry


def test_every_call_names_an_entry_and_fills_its_placeholders(nodes):
    calls = calls_of("t", nodes)
    assert len(calls) > 100
    for call in calls:
        key = call.args[0].value
        assert placeholders(catalogue()[key]["en"]) == {keyword.arg for keyword in call.keywords}, key


@pytest.mark.parametrize("key", ["command.no_such_entry", "activity.approve_nothing", "allowed.budget"])
def test_a_missing_entry_is_named_and_not_taken_from_a_later_section(key):
    with pytest.raises(KeyError, match=key.partition(".")[2]):
        template(key, "en")


def test_every_stage_status_ending_and_command_has_its_words():
    sources = "".join(file.read_text() for file in (ROOT / "src/nexforge/goal").rglob("*.py"))
    keys = [f"stage.{stage}" for stage in Stage] + [f"status.{status}" for status in typing.get_args(Status)]
    keys += [f"ending.{cause}" for cause in re.findall(r'Ending\(["\w]+, "(\w+)"', sources)]
    assert set(keys) <= set(catalogue())
    assert all(command.meaning for command in COMMANDS)


def test_no_entry_is_unused(nodes):
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    computed = tuple(text for text in strings if re.fullmatch(r"[a-z]+\.([a-z_]+_)?", text))
    assert [key for key in catalogue() if key not in strings and not key.startswith(computed)] == []


def test_every_prompt_is_given_its_placeholders(nodes):
    calls = calls_of("prompt", nodes)
    assert len(calls) > 30
    for call in calls:
        text = (ROOT / f"src/nexforge/base/prompts/{call.args[0].value}.md").read_text()
        given = {keyword.arg for keyword in call.keywords}
        assert not given or placeholders(text) == given, call.args[0].value
