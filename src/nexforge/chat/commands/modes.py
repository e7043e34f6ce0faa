"""Commands that switch a mode."""

from typing import get_args

from nexforge.chat.commands.table import Table, one_of
from nexforge.chat.desk import Desk
from nexforge.config.settings import Mode
from nexforge.errors import UserError
from nexforge.wording import t

command = Table[Desk]()


@command("/mode", "[NAME]")
async def _mode(desk: Desk, name: str) -> None:
    desk.require_chat()
    if name:
        modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)} | {"supervised": "review"}
        if name.lower() not in modes:
            raise UserError(t("app.unknown_mode", name=name[:60]))
        desk.chat.mode = modes[name.lower()]
        desk.refresh()
    desk.tell(t(f"app.mode_{desk.chat.mode}"))


@command("/plan")
async def _plan(desk: Desk, _: str) -> None:
    desk.require_chat()
    desk.chat.plan_mode = not desk.chat.plan_mode
    desk.refresh()
    desk.tell(t("app.plan_on" if desk.chat.plan_mode else "app.plan_off"))


@command("/json")
async def _json(desk: Desk, _: str) -> None:
    desk.require_chat()
    desk.chat.json_mode = not desk.chat.json_mode
    desk.refresh()
    desk.tell(t("app.json_on" if desk.chat.json_mode else "app.json_off"))


@command("/ops")
async def _ops(desk: Desk, _: str) -> None:
    desk.require_chat()
    if desk.chat.ops_mode or await desk.confirm(t("ops.title"), t("ops.risk")):
        desk.chat.ops_mode = not desk.chat.ops_mode
        desk.toggle("ui", "ops_mode", desk.chat.ops_mode)
        desk.tell(t("ops.on" if desk.chat.ops_mode else "ops.off"))


@command("/allowed", "[clear]")
async def _allowed(desk: Desk, verb: str) -> None:
    if verb:
        one_of(verb, ["clear"], "/allowed")
        desk.chat.allowed.clear()
    desk.show_list(t("allowed.title"), "\n".join(desk.chat.allowed.texts) or t("allowed.none"))


@command("/voice", "[full|brief|off]")
async def _voice(desk: Desk, mode: str) -> None:
    if mode:
        desk.toggle("voice", "mode", one_of(mode, ["full", "brief", "off"], "/voice"))
        desk.speaker.configure(desk.config.settings.voice)
    desk.tell(t(f"voice.mode_{desk.config.settings.voice.mode}"))
