import os
import sys

import pexpect
import pytest

from tests.scripted_model import say
from tests.world import FIX, KEY, REPORT, TEST, WRONG, eventually, shell


@pytest.fixture
def repl(world):
    environment = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(sys.executable, ["-m", "nexforge", "-i"], env=environment, encoding="utf-8") as process:
        process.expect("›")
        yield process


def test_piped_lines_are_one_chat_and_nothing_is_approved(world):
    world.script(developer=[say("First"), FIX, say("Second")])
    run = world.nf("--repl", stdin="\ufeff一\r\n\r\n!echo $((6 * 7))\r\nTwo\r\n/quit\r\nNever\r\n".encode())
    assert (run.returncode, run.stdout) == (0, "First\n42\nSecond\n") and world.read("greeting.py") == WRONG
    assert world.to_developer[0].news == "一" and "First" in world.to_developer[-1].text
    assert world.nf("--repl", stdin=b"/nonsense\n").returncode == 1


def test_at_a_terminal_it_completes_asks_and_is_interrupted(world, repl):
    world.script(developer=[shell("sleep 300"), REPORT])
    repl.send("看 @test_g\t")
    repl.expect("ting.py")
    repl.send("\r")
    repl.expect("a always")
    repl.send("a\r")
    eventually(world.sleepers)
    repl.sendintr()
    repl.expect("cancelled")
    repl.expect("›")
    assert not world.sleepers() and TEST.strip() in world.to_developer[0].news
    repl.send("/allowed\r")
    repl.expect("sleep 300")
    repl.expect("›")
    repl.sendeof()
    repl.expect(pexpect.EOF)
    assert repl.wait() == 0


def test_a_key_is_not_echoed(world, repl):
    repl.send("/key\r")
    repl.expect("API key")
    repl.send(f"{KEY}x\r")
    repl.expect("is saved")
    assert KEY not in repl.before and f"{KEY}x" in world.places.key_file.read_text()
