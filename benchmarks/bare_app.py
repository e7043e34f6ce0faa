"""A bare Textual app that streams a reply above a text box: bare_app.py URL Markdown|Log"""

import json
import sys

import httpx
from textual.app import App
from textual.containers import VerticalScroll
from textual.widgets import Log, Markdown, TextArea

URL, WIDGET = sys.argv[1:]


class Bare(App):
    CSS = "TextArea { height: 3; }"
    AUTO_FOCUS = "TextArea"

    def compose(self):
        yield Log() if WIDGET == "Log" else VerticalScroll(Markdown())
        yield TextArea()

    def on_mount(self):
        self.query_one(TextArea).cursor_blink = False

    def on_text_area_changed(self, changed):
        if "\n" in changed.text_area.text:
            changed.text_area.clear()
            self.run_worker(self.show_in_log() if WIDGET == "Log" else self.show_as_markdown())

    async def show_in_log(self):
        log = self.query_one(Log)
        async for piece in pieces_of_reply():
            log.write(piece)

    async def show_as_markdown(self):
        self.query_one(VerticalScroll).anchor()
        stream = Markdown.get_stream(self.query_one(Markdown))
        async for piece in pieces_of_reply():
            await stream.write(piece)


async def pieces_of_reply():
    request = {"url": f"{URL}/chat/completions", "json": {"stream": True}}
    async with httpx.AsyncClient() as http, http.stream("POST", **request) as reply:
        async for line in reply.aiter_lines():
            if line.startswith("data: {"):
                yield json.loads(line.removeprefix("data: "))["choices"][0]["delta"].get("content", "")


Bare().run()
