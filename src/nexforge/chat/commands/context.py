"""Commands that hand the chat's work over: to a fresh context, or through a file to a later chat."""

from nexforge.chat.carried import load_handoff
from nexforge.chat.commands.table import Table
from nexforge.chat.desk import Desk
from nexforge.chat.session import Titled
from nexforge.prompts import prompt
from nexforge.providers.messages import UserMessage
from nexforge.wording import t

command = Table[Desk]()


@command("/compact", "[FOCUS]")
async def _compact(desk: Desk, focus: str) -> None:
    desk.require_chat()
    await desk.keep_busy(lambda: desk.chat.compact(focus))


@command("/pause-work", "[FOCUS]")
async def _pause_work(desk: Desk, focus: str) -> None:
    async def write() -> None:
        desk.tell(t("context.paused", path=await desk.chat.pause_work(focus)))

    desk.require_chat()
    await desk.keep_busy(write)


@command("/resume-work", "[FILE]")
async def _resume_work(desk: Desk, name: str) -> None:
    """The file does not go through `send`, where a mention in it would attach a file."""
    desk.require_chat()
    desk.require_idle()
    name, notes = load_handoff(desk.chat.workspace, name)
    await desk.switch_to(None)
    desk.chat.session.store(Titled(t("context.resumed_title", name=name.rpartition("/")[2])))
    desk.chat.session.add(UserMessage(prompt("context/resume", notes=notes)))
    desk.show_list(name, notes)
    await desk.send(t("context.go_on"))
