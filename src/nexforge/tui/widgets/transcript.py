"""A scrolling conversation, built from one role's events."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widget import Widget

from nexforge import events
from nexforge.base.wording import t
from nexforge.chat.typed import OWN_CALL
from nexforge.tui.widgets.entries import Entries
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.growing import Growing
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.plain import plain
from nexforge.tui.widgets.reply import Reply
from nexforge.tui.widgets.thinking import Thinking
from nexforge.tui.widgets.tool_card import ToolCard
from nexforge.tui.widgets.user_message import UserMessageCard

# Every mounted widget takes memory, so past the first mark the oldest go, down to the second.
PRUNE_ABOVE, PRUNE_TO = 300, 200
HANDOFF = "the handoff"  # the key of its card


class Transcript(VerticalScroll, Growing, can_focus=False):
    DEFAULT_CSS = """
    Transcript {
        padding: 0 1;
        scrollbar-size-vertical: 1;
        scrollbar-gutter: stable;
        scrollbar-color: $line;
        scrollbar-background: $background;
        Note.attached, Reply.attached { margin-top: 0; }
    }
    """

    class LeftTheEnd(Message):
        """A sign that there is more below what is shown."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.entries = Entries()
        self.unfolded = False
        self._reply: Reply | None = None
        self._last_reply: Reply | None = None
        self._thinking: Thinking | None = None
        self._bar: Note | None = None
        self._cards: dict[str, ToolCard] = {}

    def compose(self) -> ComposeResult:
        yield self.entries

    def on_mount(self) -> None:
        self.anchor()

    def on_resize(self) -> None:
        self.entries.bring_back()
        self.call_after_refresh(self._tuck_away)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value < self.entries.hidden_rows:
            self.entries.bring_back()

    def _tuck_away(self) -> None:
        self.entries.hide_entries(above=self.scroll_y - self.size.height)

    async def add(self, widget: Widget, after: Widget | None = None) -> None:
        if not self.entries.is_attached:  # news has come while the app closes
            return
        if isinstance(widget, Fold):
            widget.unfolded = self.unfolded
        if not self.entries.children and isinstance(widget, Note | UserMessageCard):
            widget.add_class("attached")
        await self.entries.mount(widget, after=after)
        if len(self.entries.children) > PRUNE_ABOVE:
            await self.entries.drop(self.entries.children[:-PRUNE_TO])
            await self.entries.mount(Note(t("app.pruned"), "attached"), before=0)
        self.call_after_refresh(self._tuck_away)

    async def show_progress(self, bar: str) -> None:
        """In place of the bar before it."""
        if self._bar:
            self._bar.update(plain(bar))
        else:
            self._bar = Note(bar, "attached")
            await self.add(self._bar)

    async def end_progress(self) -> None:
        bar, self._bar = self._bar, None
        if bar and bar in self.entries.children:
            await self.entries.drop([bar])

    async def show(self, event: events.RoleEvent) -> None:
        match event:
            case events.ThinkingPiece(_, text):
                if not self._thinking:
                    self._thinking = Thinking()
                    await self.add(self._thinking)
                self._thinking.write(text)
            case events.TextPiece(role, text) if self._reply or text.strip():
                if not self._reply:
                    from nexforge.tui.widgets.role_reply import RoleReply  # not before the prompt takes keys

                    self._reply = Reply(role) if role == "assistant" else RoleReply(role)
                    self._reply.set_class(bool(self._thinking), "attached")
                    await self.add(self._reply)
                self._reply.write(text)
            case events.Replied(_, text):
                self.end_reply(text)
            case events.Output(_, text):
                follows_output = bool(self.entries.children) and self.entries.children[-1].has_class("output")
                await self.add(Note(text, "output attached" if follows_output else "output"))
            case events.Retrying():
                if self._reply:
                    self._reply.add_class("void")
                self.end_reply()
            case events.ToolStarted(_, call_id, tool, subject):
                card = ToolCard(tool, subject, shows_output=tool == "run_shell")
                await self.start_card(call_id, card)
                if call_id == OWN_CALL:  # the user typed it to see its output
                    card.unfold(True)
            case events.HandoffStarted(_, percent):
                card = ToolCard(t("context.handoff"), t("context.used", percent=percent), shows_output=False)
                await self.start_card(HANDOFF, card)
            case events.HandedOff(_, text):
                self.finish_card(HANDOFF, True, text)
            case events.ToolPrinted(_, call_id, text):
                self.show_output(call_id, text)
            case events.ToolFinished(_, call_id, _, ok, output, diff):
                self.finish_card(call_id, ok, output, diff)

    async def start_card(self, key: str, card: ToolCard) -> None:
        """A call that is made in a second context goes beneath the one that asked."""
        self._cards[key], after = card, None
        if outer := self._cards.get(key.partition(events.INNER_CALL)[2]):
            card.add_class("inner")
            after, outer.last_inner = outer.last_inner or outer, card
        await self.add(card, after if after and after.is_attached else None)

    def show_output(self, key: str, last_lines: str) -> None:
        if card := self._cards.get(key):
            card.show_output(last_lines)

    def finish_card(self, key: str, ok: bool, output: str, diff: str = "", summary: Sequence[str] = ()) -> None:
        if card := self._cards.pop(key, None):
            card.finish(ok, output, diff, summary)

    def end_reply(self, whole: str | None = None) -> None:
        reply, self._reply, self._thinking = self._reply, None, None
        if reply:
            reply.finish(whole)
            self._last_reply = reply

    def settle(self) -> None:
        """Closes whatever an interrupted turn left open."""
        self.end_reply()
        while self._cards:
            self._cards.popitem()[1].cut_short()

    async def clear(self) -> None:
        self.settle()
        await self.entries.drop(self.entries.children)

    async def clear_finished(self) -> None:
        """What is still being written stays."""
        live = {self._reply, self._thinking, *self._cards.values()}
        await self.entries.drop([entry for entry in self.entries.children if entry not in live])

    def follow(self) -> None:
        self.anchor()

    def show_start_of_last_reply(self) -> None:
        """If following the end has scrolled it away."""
        reply = self._last_reply
        if reply and reply.is_attached:
            self.entries.bring_back()
            self.call_after_refresh(self._scroll_back_to, reply)

    def _scroll_back_to(self, entry: Widget) -> None:
        if entry.virtual_region.y < self.max_scroll_y:
            self.release_anchor()
            self.scroll_to(y=entry.virtual_region.y, animate=False, immediate=True)
            self.post_message(self.LeftTheEnd())

    def unfold_all(self, unfolded: bool) -> None:
        self.unfolded = unfolded
        self.entries.bring_back()
        for entry in self.entries.children:
            if isinstance(entry, Fold):
                entry.unfold(unfolded)
