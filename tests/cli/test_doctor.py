import itertools
import subprocess

import pytest

from tests.loopback import closed_port
from tests.parts import need
from tests.scripted_model import call, http_error, say
from tests.world import KEY, REPORT, SAMPLE_SERVER


@pytest.mark.slow
def test_a_sound_set_up_passes_without_a_token(world):
    world.script([REPORT], [REPORT])
    world.configure(mcp={"servers": [SAMPLE_SERVER]})
    run = world.nf("doctor")
    assert run.returncode == 0 and not world.model.requests and KEY not in run.stdout
    for line in ("✓ Key: DeepSeek", "· deepseek-v4-pro", "✓ MCP: sample · 5 of 5", "Sandbox: ", "Terminal: "):
        assert line in run.stdout


@pytest.mark.slow
def test_each_fault_comes_with_its_fix(world):
    world.model.key = "another"
    world.configure(mcp={"servers": [{"name": "gone", "command": "no-such-server"}]}, goal={"sandbox": "off"})
    world.put(world.home / "plugins/bad.py", "def (")
    run = world.nf("doctor")
    lines = run.stdout.splitlines()
    fixes = {line.split(":")[0]: fix for line, fix in itertools.pairwise(lines) if fix.startswith("  →")}
    assert (
        set(fixes) - {"! Shell"} == {"✗ Key", "✗ MCP", "✗ Plugin", "! Sandbox"} and "NEXFORGE_API_KEY" in fixes["✗ Key"]
    )
    assert run.returncode == 1


@pytest.mark.slow
def test_a_dead_endpoint_a_missing_key_and_a_broken_file_are_named(world, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("NEXFORGE_BASE_URL", f"http://127.0.0.1:{port}")
        assert "HTTPS_PROXY" in world.nf("doctor").stdout
    monkeypatch.delenv("NEXFORGE_API_KEY")
    assert "nf --login" in world.nf("doctor").stdout
    world.put(world.places.user_config, "[ui\n")
    run = world.nf("doctor")
    assert run.returncode == 1 and "✗ Settings" in run.stdout and "line 1" in run.stdout


@pytest.mark.parametrize(("words", "offered"), [("nf go", "goal"), ("nf goal ro", "rollback"), ("nf --rep", "--repl")])
def test_bash_completes_commands_and_flags(world, words, offered):
    need("bash")
    script = world.nf("--completion", "bash").stdout
    script += f'COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}; _shtab_nf; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == [offered]


def test_the_live_check_makes_a_two_step_call_with_each_model_and_says_what_works(world):
    world.script([say("I have no tools.")], [call("get_code", door="front"), lambda request: say(request.news)])
    done = world.nf("doctor", "--live")
    assert done.returncode == 1 and len(world.model.requests) == 3
    assert "✓ Live: deepseek-flash · calls a tool, and uses its result" in done.stdout
    assert "✗ Live: deepseek-v4-pro · does not call the tool" in done.stdout and "this check took" in done.stdout


def test_the_live_check_tells_a_failure_of_the_second_step(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_DIRECTOR_MODEL")
    world.script(developer=[call("get_code", door="front"), http_error(400, "a signature is missing")])
    assert "but the next request fails: HTTP 400: a signature is missing" in world.nf("doctor", "--live").stdout
