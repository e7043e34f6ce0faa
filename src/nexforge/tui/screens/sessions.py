"""Ctrl+S: the project's saved chats."""

from textual.binding import Binding
from textual.content import Content

from nexforge.base.wording import t
from nexforge.chat.session_store import Summary
from nexforge.tui.screens.picker import Picker
from nexforge.tui.widgets.plain import plain


class Sessions(Picker):
    """The list of saved chats. `verb` says what is to be done with the chosen one."""

    BINDINGS = [
        Binding("ctrl+r", "choose('rename')", priority=True),
        Binding("ctrl+d", "choose('delete')", priority=True),
        Binding("ctrl+e", "choose('export')", priority=True),
        Binding("ctrl+s", "dismiss(None)", priority=True),
    ]
    KEYS, NOTHING = "session.keys", "session.none_found"

    def __init__(self, summaries: list[Summary], open_id: str, typed: str) -> None:
        super().__init__(t("session.title"), [each.title for each in summaries], typed=typed)
        self._summaries, self._open_id = summaries, open_id
        self.verb = "open"

    def action_choose(self, verb: str) -> None:
        self.verb = verb
        self.choose()
        self.verb = verb if self._shown else "open"

    def fits(self, at: int) -> bool:
        return self._summaries[at].matches(self.typed)

    def row(self, at: int) -> Content:
        summary = self._summaries[at]
        mark = plain("● " if summary.id == self._open_id else "  ", "$accent")
        return Content.assemble(mark, plain(f"{summary.used:%m-%d %H:%M}  ", "$quiet"), plain(summary.title))
