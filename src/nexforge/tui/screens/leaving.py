"""What is to become of running goals when the user leaves them."""

from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from nexforge.base.text import first_of, one_line
from nexforge.base.wording import t
from nexforge.tui.widgets.plain import plain

Fate = Literal["leave", "pause", "stop"]


class Leaving(ModalScreen[Fate | None]):
    """It gives None if the user stays."""

    CSS_PATH = "dialog.tcss"
    BINDINGS = [
        Binding("l,L,ｌ,y,Y,ｙ,enter", "dismiss('leave')"),
        Binding("p,P,ｐ", "dismiss('pause')"),
        Binding("s,S,ｓ", "dismiss('stop')"),
        Binding("n,N,ｎ,escape,ctrl+c", "dismiss(None)"),
    ]

    def __init__(self, title: str, goals: list[str]) -> None:
        super().__init__(classes="dialog brief")
        self._heading, self._goals = title, goals

    def compose(self) -> ComposeResult:
        lines = [
            plain(t("app.still_running")),
            *(plain(f"  {one_line(text, 58)}", "$quiet") for text in first_of(self._goals, 5)),
        ]
        lines.append(Content())
        lines += [
            plain(f"{fate[0]}  ", "bold $accent") + plain(t(f"app.fate_{fate}")) for fate in ("leave", "pause", "stop")
        ]
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(self._heading), plain(t("app.stay"))
            yield Static(Content("\n").join(lines))
