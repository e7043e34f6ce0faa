import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from nexforge.guard.settings import HOST_TABLE

CLAUDE, CODEX = HOST_TABLE["claude"].file, HOST_TABLE["codex"].file
THEIR_HOOKS = [{"type": "command", "command": command} for command in ("my guard hook x", "a; nf guard hook codex")]
THEIRS = {"名": ["值"], "hooks": {"Stop": [{"matcher": "", "hooks": THEIR_HOOKS}, {"hooks": []}], "Other": []}}


def guard(world, *words, code=0):
    done = world.nf("guard", *words)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("host", HOST_TABLE.values(), ids=HOST_TABLE)
def test_install_merges_once_and_uninstall_gives_back_the_same_bytes(world, host):
    before = (json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    file = world.put(host.file, before)
    guard(world, "install", "--host", host.name, "--threshold", "55")
    installed = file.read_bytes()
    for event in host.events:
        assert json.loads(installed)["hooks"][event][-1]["hooks"][0]["timeout"] == host.timeout
    assert "already" in guard(world, "install", "--host", host.name.upper()) and file.read_bytes() == installed
    assert "removed" in guard(world, "uninstall") and file.read_bytes() == before


def test_an_earlier_hook_is_brought_up_to_date_where_it_stands_and_keeps_its_threshold(world):
    ours = {"type": "command", "command": "'/old place/bin/nf' guard hook codex --threshold=40"}
    world.put(CODEX, json.dumps({"hooks": {"Stop": [{"hooks": [ours, *THEIR_HOOKS]}]}}))
    status = guard(world, "status")
    assert "/old place/bin/nf, which is gone" in status and "No hook on PreToolUse" in status
    told = guard(world, "install")
    assert "above 40%" in told and "/hooks" in told and "pause this goal" in told
    [group] = json.loads(world.read(CODEX))["hooks"]["Stop"]
    assert Path(sys.executable).as_posix() in group["hooks"][0]["command"] and group["hooks"][1:] == THEIR_HOOKS
    assert "above 80%" in guard(world, "install", "--threshold", "80%")
    guard(world, "uninstall")
    assert json.loads(world.read(CODEX)) == {"hooks": {"Stop": [{"hooks": THEIR_HOOKS}]}}


@pytest.mark.parametrize("file", [CLAUDE, ".claude/settings.json", "../.claude/settings.json"])
def test_a_status_line_of_the_users_is_neither_replaced_nor_hidden(world, file):
    theirs = {"type": "command", "command": "my-line"}
    world.put(file, json.dumps({"statusLine": theirs}))
    assert "own status line stays" in guard(world, "install", "--host", "claude")
    assert json.loads(world.read(CLAUDE)).get("statusLine") == (theirs if file == CLAUDE else None)
    guard(world, "uninstall")
    assert json.loads(world.read(file)) == {"statusLine": theirs}


@pytest.mark.parametrize("content", ['\ufeff{"a": "é"}'.encode(), '{"a": "é"}'.encode("utf-16")])
def test_a_file_as_an_editor_saved_it_is_merged(world, content):
    world.put(CODEX, content)
    guard(world, "install")
    assert json.loads(world.read(CODEX))["a"] == "é"


@pytest.mark.slow
def test_invalid_json_is_refused_unless_forced_and_no_backup_replaces_another(world):
    for content, backup in (("{broken", ".bak"), ("{} // a comment", ".bak.2")):
        world.put(CODEX, content)
        for verb in ("install", "uninstall"):
            assert "--force" in guard(world, verb, code=2) and world.read(CODEX) == content
        assert f"hooks.json{backup}" in guard(world, "install", "--force")
        assert world.read(CODEX + backup) == content and "PreToolUse" in world.read(CODEX)
    assert world.read(CODEX + ".bak") == "{broken"


@pytest.mark.parametrize(
    "content",
    [
        "[]",
        '{"hooks": []}',
        '{"hooks": {"Stop": {}}}',
        '{"hooks": {"Stop": [{"command": "x"}]}}',
        '{"a": 1, "a": 2}',
        "[" * 5000,
    ],
    ids=lambda content: content[:30],
)
def test_an_unknown_structure_is_always_refused_and_no_other_host_is_written(world, content):
    world.put(CODEX, content)
    (world.project / ".claude").mkdir()
    assert "Nothing was changed" in guard(world, "install", "--force", code=2)
    assert world.read(CODEX) == content and not world.has(CLAUDE) and not world.has(CODEX + ".bak")


def test_nothing_is_written_through_a_link_out_of_the_project(world):
    (world.project / ".codex").symlink_to(world.home)
    assert "link" in guard(world, "install", code=2) and not (world.home / "hooks.json").exists()


@pytest.mark.parametrize("typed", ["0", "100", "0.7", "x"])
def test_a_threshold_is_from_1_to_99(world, typed):
    assert "1 to 99" in guard(world, "install", "--host", "codex", "--threshold", typed, code=2)


def test_with_no_host_in_sight_it_says_how_to_name_one(world, monkeypatch):
    monkeypatch.setenv("PATH", str(world.project))
    assert "--host" in guard(world, "install", code=2)
    world.program("gemini", "")
    assert "Gemini CLI: installed" in guard(world, "install")


def test_an_agents_file_is_added_only_when_asked_and_never_over_another(world):
    guard(world, "install", "--host", "codex")
    assert not world.has("AGENTS.md")
    theirs = world.put("agents.md", "mine")
    assert "left as it is" in guard(world, "install", "--agents-md") and theirs.read_text() == "mine"
    theirs.unlink()
    guard(world, "install", "--agents-md")
    assert "A handoff is not completion" in world.read("AGENTS.md")


def test_at_a_terminal_the_first_install_asks(world):
    child = pexpect.spawn(sys.executable, ["-m", "nexforge", "guard", "install", "--host", "claude"], encoding="utf-8")
    for asked, typed in (("[70]", "many"), ("[70]", "60"), ("[y/N]", "y")):
        child.expect_exact(asked)
        child.sendline(typed)
    assert "above 60%" in child.read() and world.has("AGENTS.md")


def test_the_command_runs_from_a_folder_with_an_odd_name_and_not_the_projects_own_nexforge(world):
    environment = world.root / "it's $my venv"
    (environment / "bin").mkdir(parents=True)
    (environment / "bin/python").symlink_to(sys.executable)
    (environment / "lib").symlink_to(f"{sys.prefix}/lib")
    shutil.copy(f"{sys.prefix}/pyvenv.cfg", environment)
    install = [environment / "bin/python", "-m", "nexforge", "guard", "install", "--host", "claude"]
    subprocess.run(install, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    world.put("nexforge/__init__.py", "raise SystemExit(2)")
    command = json.loads(world.read(CLAUDE))["statusLine"]["command"]
    done = subprocess.run(command, shell=True, input=b"{}", capture_output=True, env={**os.environ, "PATH": ""})
    assert "my venv" in command and done.returncode == 0 and "░" in done.stdout.decode()
    assert "gone" not in guard(world, "status")
    guard(world, "uninstall")
    assert json.loads(world.read(CLAUDE)) == {}
