"""Speaks in the background: by CosyVoice if it answers, else by the system's voice."""

import asyncio
import contextlib

from nexforge.base.wording import t
from nexforge.chat.voice.cosyvoice import synthesize
from nexforge.chat.voice.system import NoVoice, play, say
from nexforge.config.settings import Voice
from nexforge.events import Emit, Notice

WARM_UP_SECONDS = 240


class Speaker:
    """The voice of one run, which speaks one text at a time."""

    def __init__(self, settings: Voice, emit: Emit) -> None:
        self._settings, self._emit = settings, emit
        self._speech: asyncio.Task[None] | None = None
        self._warming: asyncio.Task[None] | None = None
        self._said: set[str] = set()
        self.configure(settings)

    @property
    def is_speaking(self) -> bool:
        return bool(self._speech and not self._speech.done())

    def configure(self, settings: Voice) -> None:
        self._settings = settings
        self._said.clear()
        if self._warming:
            self._warming.cancel()
        if settings.mode == "off":
            self.stop()
        elif settings.cosyvoice_resident and settings.cosyvoice_url:
            self._warming = asyncio.create_task(self._keep_warm())

    def speak(self, markdown: str) -> None:
        """Returns at once. It cuts short what is still being said."""
        self.stop()
        if self._settings.mode != "off":
            self._speech = asyncio.create_task(self._speak(markdown))

    def stop(self) -> None:
        if self._speech:
            self._speech.cancel()

    async def finish(self) -> None:
        if self._speech:
            await asyncio.wait([self._speech])

    async def aclose(self) -> None:
        if self._warming:
            self._warming.cancel()
        self.stop()
        await self.finish()

    async def _speak(self, markdown: str) -> None:
        from nexforge.chat.voice.speakable import sentences_of

        settings = self._settings
        left = sentences_of(markdown, settings.mode == "brief", settings.max_chars)
        if left and not settings.stream:
            left = ["\n".join(left)]
        try:
            if settings.cosyvoice_url:
                await self._by_cosyvoice(left)
        except NoVoice as error:
            self._say_once(Notice(t("voice.fallback", url=settings.cosyvoice_url, cause=error)))
        try:
            if left:
                await say("\n".join(left))
        except NoVoice as error:
            self._say_once(Notice(t("voice.silent", cause=error), "warning"))

    async def _by_cosyvoice(self, left: list[str]) -> None:
        """Takes from `left` what has been heard. Each sentence is made while the one before it plays."""
        making = asyncio.create_task(synthesize(self._settings, left[0])) if left else None
        try:
            while making:
                wav = await making
                making = asyncio.create_task(synthesize(self._settings, left[1])) if left[1:] else None
                await play(wav)
                del left[0]
        finally:
            if making:
                making.cancel()
                await asyncio.gather(making, return_exceptions=True)

    async def _keep_warm(self) -> None:
        while True:
            with contextlib.suppress(NoVoice):  # told when there is something to say
                await synthesize(self._settings, "好。")
            await asyncio.sleep(WARM_UP_SECONDS)

    def _say_once(self, notice: Notice) -> None:
        if notice.level not in self._said:
            self._said.add(notice.level)
            self._emit(notice)
