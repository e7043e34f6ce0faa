"""Real espeak-ng and aplay. ALSA writes to a file what they would play."""

import array
import asyncio
import contextlib
import threading
from urllib.parse import parse_qs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.chat.voice.speakable import sentences_of
from nexforge.chat.voice.speaker import Speaker
from tests.loopback import closed_port, serving
from tests.parts import need
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, until

ANSWER = "# Done\n\nI fixed **`split`**, see [the docs](http://a.invalid/x). 测试通过了。\n\n"
ANSWER += "```py\nx = 1\n```\n\n- Run `a | b` 🎉"
TONE = b"\x34\x12" * 4000


@pytest.fixture
def heard(world, monkeypatch):
    need("espeak-ng")
    need("aplay")
    sound = world.root / "sound.raw"
    world.put(world.root / ".asoundrc", f'pcm.!default {{ type file; slave.pcm null; file "{sound}"; truncate false }}')
    monkeypatch.setenv("PULSE_SERVER", f"unix:{world.root}/none")
    monkeypatch.setattr("nexforge.chat.voice.system._PLAYERS", [("aplay", "-q")])
    return lambda: b"".join(file.read_bytes() for file in sorted(world.root.glob("sound.raw*")))


def speaker(world, **voice):
    world.configure(voice={"mode": "full", **voice})
    return contextlib.aclosing(Speaker(world.config().settings.voice, world.events.append))


def forms(server):
    return [{name: value for name, [value] in parse_qs(each.body.decode()).items()} for each in server.asked]


def is_speech(sound):
    return len(sound) > 20_000 and max(array.array("h", sound[: len(sound) // 2 * 2])) > 5000


def test_code_and_markup_are_not_read_out_and_brief_is_the_first_paragraph():
    prose = ["I fixed split, see the docs.", "测试通过了。"]
    assert sentences_of(ANSWER, False, 1000) == ["Done", *prose, "Run"]
    assert sentences_of(ANSWER, True, 1000) == prose and sentences_of(ANSWER, True, 30) == prose[:1]


@given(st.text("ab 好。.\n`*#[]()<>|\x1b", max_size=80), st.booleans(), st.integers(1, 40))
def test_any_answer_stays_within_the_limit_and_free_of_markup(text, brief, limit):
    spoken = "".join(sentences_of(text, brief, limit))
    assert len(spoken) <= limit and not set(spoken) & set("`*#[]<>|\x1b")


@pytest.mark.parametrize(
    ("voice", "path", "count"),
    [({}, "/inference_sft", 2), ({"stream": False, "instruct": "慢"}, "/inference_instruct", 1)],
)
async def test_cosyvoice_speaks_first(world, heard, voice, path, count):
    with serving(lambda _: (200, {}, TONE)) as server:
        async with speaker(world, cosyvoice_url=server.url, cosyvoice_voice="英文男", **voice) as own:
            own.speak("One. Two.")
            await own.finish()
    assert [each.path for each in server.asked] == [path] * count and forms(server)[0]["spk_id"] == "英文男"
    assert heard().count(TONE) == count and not world.notices


@pytest.mark.parametrize("text", ["All the tests pass now.", "所有测试都通过了。"])
@pytest.mark.parametrize("answer", [(500, {}, ""), (200, {"Content-Type": "text/html"}, "<p>")])
async def test_where_cosyvoice_fails_espeak_speaks_and_the_user_is_told_once(world, heard, text, answer):
    with serving(lambda _: answer) as server:
        async with speaker(world, cosyvoice_url=server.url) as own:
            for _ in range(2):
                own.speak(text)
                await own.finish()
    assert is_speech(heard()) and world.notices.count("system's voice") == 1 and "not be spoken" not in world.notices


async def test_without_a_sound_device_the_user_is_told(world, heard):
    world.put(world.root / ".asoundrc", "pcm.!default no_such_device")
    async with speaker(world, cosyvoice_url="") as own:
        own.speak("Hello.")
        await own.finish()
    assert "sound device" in world.notices


async def test_speech_waits_aside_and_stops_at_once(world, heard):
    gate = threading.Event()
    with serving(lambda _: gate.wait(30) and (200, {}, TONE)) as server:
        async with speaker(world, cosyvoice_url=server.url) as own:
            own.speak("One.")
            await until(lambda: server.asked)
            assert own.is_speaking
            own.stop()
            await own.finish()
        gate.set()
    assert not heard()


@pytest.mark.parametrize(("mode", "requests"), [("full", 1), ("off", 0)])
async def test_a_resident_model_is_warmed_only_while_the_voice_is_on(world, mode, requests):
    with serving(lambda _: (200, {}, TONE)) as server:
        async with speaker(world, cosyvoice_url=server.url, cosyvoice_resident=True, mode=mode):
            await asyncio.sleep(0.2)
            await until(lambda: len(server.asked) == requests)
    assert len(server.asked) == requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "speaks"),
    [(["Go"], True), (["--json", "Go"], False), (["goal", "run", GOAL, "--check", CHECK, "--yes"], True)],
)
def test_a_one_shot_and_a_goal_speak_their_end_except_for_a_script(world, heard, arguments, speaks):
    world.script([PLAN, ACHIEVED], [FIX, REPORT] if "goal" in arguments else [say("All the tests pass now.")])
    with closed_port() as port:
        world.configure(voice={"mode": "brief", "cosyvoice_url": f"http://127.0.0.1:{port}"})
        assert world.nf(*arguments).returncode == 0
    assert is_speech(heard()) == speaks
