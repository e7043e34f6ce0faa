"""Somebody at the app's keyboard, through Textual's Pilot."""

import contextlib
import time

from textual import events

from nexforge.tui.app import NexForgeApp
from nexforge.tui.screens.confirm import Confirm


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.press = pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def status_bar(self):
        return self.screen.rpartition("\n")[2]

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"gave up at this screen:\n{self.screen}"
            await self.pilot.pause(0.03)

    async def see(self, text):
        await self.until(lambda: text in self.screen)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def send(self, text):
        await self.paste(text)
        await self.press("enter")

    async def plan(self, goal):
        await self.send(f"/goal {goal}")
        await self.until(lambda: isinstance(self.app.screen, Confirm))
        await self.press("y")
        await self.until(lambda: "Reply ok" in self.screen or "回复“确认”" in self.screen)


@contextlib.asynccontextmanager
async def open_app(world, size=(130, 40), ready="F1", login=False):
    async with NexForgeApp(world.config(), login).run_test(size=size) as pilot:
        user = User(pilot)
        await user.see(ready)
        try:
            yield user
        finally:
            if session := user.app.context:
                await session.chat_driver.stop()
                await session.goal.stop_following()
                await session.aclose()
