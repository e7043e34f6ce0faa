"""A user who has their answers ready, for the commands that every face shares."""

import contextlib

from nexforge.chat.command_context import CommandContext
from nexforge.chat.commands import CHAT_COMMANDS


class Face(CommandContext):
    def __init__(self, world):
        self.world, self.answers = world, []
        self.questions, self.listing, self.diff, self.prompt = [], "", {}, ""
        super().__init__(world.config(), CHAT_COMMANDS)

    async def type(self, line, *answers):
        self.answers = list(answers)
        await self.submit(line)
        assert not self.answers, "a question was not asked"

    async def _answer(self, *question, is_wide=False):
        self.questions.append(question)
        return self.answers.pop(0)

    confirm = pick = ask_secret = ask_line = approve = _answer

    def show(self, event):
        self.world.events.append(event)

    def show_list(self, title, text):
        self.listing = text

    async def show_diff(self, files):
        self.diff = {file.name: file.text() for file in files}

    def fill_prompt(self, text):
        self.prompt = text

    async def send(self, text):
        await self.take_turn(text)

    async def keep_busy(self, work):
        await work()

    def _nothing(self, *_):
        pass

    async def _wait_for_nothing(self, *_):
        pass

    show_session = refresh = copy_by_terminal = require_idle = require_chat = _nothing
    quit = show_help = browse_sessions = stop_work = _wait_for_nothing


def open_face(world, mode="auto"):
    world.configure(ui={"mode": mode})
    return contextlib.aclosing(Face(world))
