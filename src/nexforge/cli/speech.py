"""The voice, for a command that exits when it has spoken."""

import contextlib

from nexforge.cli.console import on_signals
from nexforge.cli.progress import ProgressPrinter
from nexforge.config.loading import Config


async def speak_to_the_end(config: Config, text: str) -> None:
    if config.settings.voice.mode != "off":
        from nexforge.voice.speaker import Speaker

        async with contextlib.aclosing(Speaker(config.settings.voice, ProgressPrinter())) as speaker:
            on_signals(speaker.stop, speaker.stop)
            speaker.speak(text)
            await speaker.finish()
