"""The app in a real pseudo-terminal, where bytes arrive as a terminal sends them."""

import contextlib
import os
import re
import shlex
import signal
import sys

import pexpect
import pyte
import pytest

from tests.scripted_model import call, say
from tests.world import KEY, PLAN, eventually

pytestmark = pytest.mark.slow

DIRECTLY = 'exec "$@"'
UNDER_A_SHELL_THAT_KEEPS_THE_HANG_UP = 'trap : HUP; "$@"; true'


class Terminal:
    def __init__(self, shell_line):
        self.raw = b""
        self._screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self._screen)
        environment = {**os.environ, "TERM": "xterm-256color"}
        arguments = ["-c", shell_line, "sh", sys.executable, "-m", "nexforge"]
        self.process = pexpect.spawn("sh", arguments, env=environment, dimensions=(24, 80))

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            data = self.process.read_nonblocking(1_000_000, 0.02)
            self.raw += data
            self._stream.feed(data)
        return "\n".join("".join(self._screen.buffer[y][x].data for x in range(80)) for y in range(24))

    def type(self, keys, then_see):
        self.process.send(keys)
        eventually(lambda: then_see in self.text())


@pytest.fixture
def terminal(world, request):
    terminal = Terminal(getattr(request, "param", DIRECTLY))
    try:
        terminal.type("", "deepseek-flash")
        yield terminal
    finally:
        if terminal.process.isalive():
            os.killpg(terminal.process.pid, signal.SIGKILL)
        terminal.process.close(force=True)


def test_wide_characters_and_a_bracketed_paste_arrive_whole(world, terminal):
    world.script(developer=[say("收到了")])
    terminal.type("你好，世界界\x7f！", "你好，世界！")
    terminal.type("\x1b[200~甲\r乙\x1b[201~", "乙")
    terminal.type("\r", "收到了")
    assert [request.news for request in world.to_developer] == ["你好，世界！甲\n乙"]
    assert b"\x1b[>" not in terminal.raw, "the Kitty keyboard protocol garbles input methods"


@pytest.mark.parametrize("terminal", ['exec "$@" 2>errors.log'], indirect=True)
def test_the_app_is_drawn_on_the_terminal_when_errors_go_to_a_file(world, terminal):
    terminal.type("hello", "hello")
    assert world.read("errors.log") == ""


@pytest.mark.parametrize("terminal", ['VISUAL="sh edit.sh" exec "$@"'], indirect=True)
def test_f3_hands_the_terminal_to_the_users_editor_and_takes_its_text(world, terminal):
    world.put("edit.sh", """echo Editing; read line; printf ' %s\\r\\n' "$line" >>"$1"; [ "$line" != fail ]""")
    terminal.type("Draft\x1bOR", "Editing")
    terminal.type("改好了\r", "Draft 改好了")
    terminal.type("\x1bOR", "Editing")
    terminal.type("fail\r", "exit code 1")
    terminal.type("!", "Draft 改好了!")


@pytest.mark.parametrize("terminal", ['NO_COLOR=1 COLORTERM=truecolor exec "$@"'], indirect=True)
def test_no_color_leaves_only_greys(terminal):
    colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", terminal.raw)
    assert all(len(set(colour)) == 1 for colour in colours) and b"deepseek-flash" in terminal.raw


@pytest.mark.parametrize(
    ("terminal", "how"),
    [(DIRECTLY, "SIGTERM"), (DIRECTLY, "window closed"), (UNDER_A_SHELL_THAT_KEEPS_THE_HANG_UP, "window closed")],
    indirect=["terminal"],
)
def test_when_the_terminal_goes_the_goal_runs_on(world, terminal, how):
    world.script([PLAN], [call("run_shell", command="sleep 300")])
    terminal.type("/goal Nap\r", "y yes")
    terminal.type("y", "Reply ok")
    terminal.type("ok\r", "sleep 300")
    eventually(world.sleepers)
    if how == "SIGTERM":
        terminal.process.kill(signal.SIGTERM)
        eventually(lambda: terminal.text() and not terminal.process.isalive())
    else:
        terminal.process.ptyproc.fileobj.close()
        eventually(lambda: not terminal.process.isalive())
    assert (
        world.sleepers() and world.goals.status().status == "running" and b"\x1b]9;NexForge: The plan" in terminal.raw
    )


def test_the_app_lives_through_a_terminal_of_three_columns(world, terminal):
    world.script(developer=[say("# 标题\n\n- a list\n\n```py\ncode()\n```\n\nThe end.")])
    terminal.process.setwinsize(24, 3)
    terminal.process.send("Hello\r")
    eventually(lambda: terminal.text() and world.to_developer)
    terminal.process.setwinsize(24, 80)
    terminal.type("", "The end.")


def test_a_crash_of_the_app_is_one_line_and_shows_no_key(world):
    broken = (
        "import os, nexforge.cli.main as main, nexforge.tui.screens.main as screen;"
        "screen.MainScreen.action_zoom = lambda self, key=os.environ['NEXFORGE_API_KEY']: 1 / 0; main.main()"
    )
    terminal = Terminal(f'exec "$1" -c {shlex.quote(broken)}')
    terminal.type("", "deepseek-flash")
    terminal.type("\x1b[17~", "nf: Unexpected error (ZeroDivisionError")
    assert terminal.process.wait() == 1 and b"Traceback" not in terminal.raw and KEY.encode() not in terminal.raw


@pytest.mark.parametrize("terminal", ['set -m; "$@"; echo "back in the shell"; read line; fg'], indirect=True)
def test_ctrl_z_gives_the_shell_back_and_fg_the_app(terminal):
    terminal.type("half a message", "half a message")
    terminal.type("\x1a", "back in the shell")
    terminal.type("\n", "deepseek-flash")
    terminal.type(" and more", "half a message and more")


def test_ctrl_z_with_no_shell_behind_does_not_freeze_the_app(terminal):
    terminal.type("\x1a", "No shell started")
