"""The system's own voice, and its way to play a sound. Text goes in through stdin, never into a command line."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.system.programs import find_program

_PLAYERS = (("afplay",), ("paplay",), ("pw-play",), ("aplay", "-q"), ("ffplay", "-nodisp", "-autoexit", "-v", "error"))
_POWERSHELL = ("powershell", "-NoProfile", "-NonInteractive", "-Command")
_WINDOWS_SPEAK = (
    "[Console]::InputEncoding = [Text.Encoding]::UTF8; Add-Type -AssemblyName System.Speech; "
    "$voice = New-Object Speech.Synthesis.SpeechSynthesizer; "
    "if ($env:NEXFORGE_VOICE) { $voice.SelectVoiceByHints(0, 0, 0, [cultureinfo]$env:NEXFORGE_VOICE) }; "
    "$voice.Speak([Console]::In.ReadToEnd())"
)
_WINDOWS_PLAY = "(New-Object Media.SoundPlayer $env:NEXFORGE_SOUND).PlaySync()"


class NoVoice(Exception):
    """A failure to speak, with its reason."""


def system_voice() -> str | None:
    programs = {"win32": ["powershell"], "darwin": ["say"]}.get(sys.platform, ["espeak-ng", "espeak"])
    return next(filter(find_program, programs), None)


async def say(text: str) -> None:
    is_chinese = bool(re.search("[\u4e00-\u9fff]", text))
    match program := system_voice():
        case None:
            raise NoVoice(t("voice.no_voice"))
        case "powershell":
            await _run([*_POWERSHELL, _WINDOWS_SPEAK], text, NEXFORGE_VOICE="zh-CN" if is_chinese else "")
        case "say":
            await _run(["say", "-v", "Tingting"] if is_chinese else ["say"], text)
        case _:
            # It exits 0 even with no sound device, and only complains.
            complaint = await _run([program, "-b", "1", "-v", "cmn" if is_chinese else "en", "--stdin"], text)
            if errors := re.findall(r"(?m)^error: (.*)", complaint):
                raise NoVoice(t("voice.no_device", program=program, detail=errors[0]))


async def play(wav: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "speech.wav")
        file.write_bytes(wav)
        if sys.platform == "win32":
            await _run([*_POWERSHELL, _WINDOWS_PLAY], "", NEXFORGE_SOUND=str(file))
            return
        failure = NoVoice(t("voice.no_player"))
        for player in (each for each in _PLAYERS if find_program(each[0])):
            try:
                await _run([*player, str(file)], "")
            except NoVoice as error:  # installed, but its sound server is not the one that runs
                failure = error
            else:
                return
        raise failure


async def _run(command: list[str], text: str, **variables: str) -> str:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    try:
        process = await asyncio.create_subprocess_exec(*command, **pipes, env={**os.environ, **variables})  # type: ignore[arg-type]
    except OSError as error:
        raise NoVoice(f"{command[0]}: {error.strerror}") from None
    try:
        complaint = (await process.communicate(text.encode()))[1].decode(errors="replace")
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise NoVoice(f"{command[0]}: {one_line(complaint, 200) or process.returncode}")
    return complaint
