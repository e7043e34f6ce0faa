import os
import sys

import pexpect
import pytest

from tests.scripted_model import say
from tests.world import FIX, KEY, REPORT, TEST, WRONG, eventually, picture, shell

pytestmark = pytest.mark.slow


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
    repl.expect("y/a/e/n/r")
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


def test_at_a_terminal_a_line_steers_the_turn_and_shift_tab_and_a_dropped_image_work(world, repl):
    image = world.put(world.root / "a.png", picture())
    world.script(developer=[FIX, shell("touch began; until test -e go; do sleep 0.05; done"), REPORT])
    repl.send(f"\x1b[Z\x1b[200~{image}\x1b[201~\r")
    repl.expect("y/a/e/n/r")
    repl.send("y\r")
    eventually(lambda: world.has("began"))
    repl.send("In French\r")
    repl.expect("In French")
    world.put("go", "")
    repl.expect(REPORT.text)
    assert "image_url" in str(world.to_developer[0].messages) and world.to_developer[2].news.endswith("In French")


def test_a_key_is_not_echoed(world, repl):
    repl.send("/key\r")
    repl.expect("API key")
    repl.send(f"{KEY}x\r")
    repl.expect("is saved")
    assert KEY not in repl.before and f"{KEY}x" in world.places.key_file.read_text()


def test_work_is_paused_into_a_file_and_resumed_in_a_new_chat(world):
    world.put("../private.png", picture())
    world.script(developer=[say("An answer."), say("Next: see @../private.png."), say("Resumed.")])
    run = world.nf("--repl", stdin="Port it, 逐字.\n/pause-work\n".encode())
    [file] = world.places.local.glob("handoffs/*.md")
    assert run.returncode == 0 and file.name in run.stderr and "Next: see" not in run.stdout
    file.write_bytes((file.read_text() + "Added by hand.\n").replace("\n", "\r\n").encode("utf-8-sig"))

    assert world.nf("--repl", stdin=b"/resume-work\n").stdout.endswith("Resumed.\n")
    [message] = world.to_developer[-1].messages[1:]
    assert all(text in message["content"] for text in ("Port it, 逐字.", "Next: see", "Added by hand."))
    assert not any(text in message["content"] for text in ("An answer.", "\r", "<!--"))
    assert len(world.sessions.summaries()) == 2 and file.exists()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("/resume-work", "has no handoff"),
        ("/resume-work ../.nexforge/config.toml", "not a text file in this project"),
        ("/resume-work newer.md", "newer"),
        ("/pause-work", "nothing to hand off"),
    ],
)
def test_a_handoff_that_cannot_be_had_says_why_and_calls_no_model(world, typed, cause):
    world.put("newer.md", "<!-- nexforge handoff 2 -->\ntext")
    run = world.nf("--repl", stdin=typed.encode())
    assert run.returncode == 1 and cause in run.stderr and not world.to_developer
