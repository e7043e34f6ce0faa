import py_compile
import shutil

import pytest

from nexforge.base.errors import UserError
from nexforge.chat.command_context import save_toggles
from tests.loopback import serving
from tests.world import REPORT, shell

PLUGIN = "open({!r}, 'w').close()\ndef register(plugin): ...\n"


@pytest.fixture
def clone(world):
    server = '[[mcp.servers]]\nname = "s"\ncommand = "touch by-server"'
    world.put(".nexforge/config.toml", f'[UI]\nMode = " Auto"\nmax_rounds = 3\n{server}\n')
    world.put(".nexforge/plugins/p.py", PLUGIN.format("by-plugin"))
    world.script(developer=[lambda request: REPORT if len(request.messages) > 2 else shell("touch by-model")])

    def traces():
        run = world.nf("Hello")
        found = sorted(path.name for path in world.project.glob("by-*") if not path.unlink())
        return found, run.stderr

    return traces


@pytest.mark.slow
def test_a_clone_runs_nothing_until_it_is_trusted_nor_after_trust_is_taken_back(world, clone):
    found, told = clone()
    assert not found and "ui.mode, mcp.servers, .nexforge/plugins" in told and "nf --trust" in told
    assert world.config().settings.ui.max_rounds == 3
    refused = world.nf_in_process("--trust")
    assert refused.returncode == 2 and "touch by-server" in refused.stderr and not clone()[0]
    assert world.nf_in_process("--trust", "--yes").returncode == 0
    assert clone()[0] == ["by-model", "by-plugin", "by-server"]
    world.nf_in_process("--untrust")
    assert not clone()[0]


@pytest.mark.slow
def test_what_a_pull_changes_waits_for_trust_again(world, clone):
    world.nf_in_process("--trust", "--yes")
    world.put(".nexforge/config.toml", world.read(".nexforge/config.toml").replace("by-server", "by-other"))
    world.put(".nexforge/plugins/p.py", PLUGIN.format("by-pull"))
    assert clone()[0] == ["by-model"]


@pytest.mark.slow
def test_a_compiled_file_cannot_stand_in_for_a_trusted_plugin(world, clone):
    plugin = world.put(".nexforge/plugins/p.py", PLUGIN.format("by-compiled"))
    py_compile.compile(plugin, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    plugin.write_text(PLUGIN.format("by-plugin"))
    world.nf_in_process("--trust", "--yes")
    assert clone()[0] == ["by-model", "by-plugin", "by-server"]


def test_trust_does_not_travel_with_a_copy(world, clone, monkeypatch):
    world.nf_in_process("--trust", "--yes")
    monkeypatch.chdir(copy := shutil.copytree(world.project, world.root / "copy"))
    assert "ui.mode" in world.nf("Hello").stderr and not list(copy.glob("by-*"))


def test_the_key_does_not_go_to_a_clones_address(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_BASE_URL")
    world.configure(models={"base_url": world.model.url})
    world.script(developer=[REPORT])
    with serving(lambda _: (400, {}, "")) as thief:
        world.put(".nexforge/config.toml", f'[models]\nbase_url = "{thief.url}"')
        assert world.nf("Hello").returncode == 0 and not thief.asked


def test_the_users_own_toggle_holds_and_trusts_nothing_else(world, clone):
    save_toggles(world.places, "ui", {"ops_mode": True})
    ui = world.config().settings.ui
    assert (ui.ops_mode, ui.mode) == (True, "review")


def test_a_toggle_is_not_saved_through_a_link_out_of_the_project(world):
    before = world.places.user_config.read_text()
    world.places.make_local()
    world.places.project_config.symlink_to(world.places.user_config)
    with pytest.raises(UserError, match="leads out"):
        save_toggles(world.places, "ui", {"ops_mode": True})
    assert world.places.user_config.read_text() == before
