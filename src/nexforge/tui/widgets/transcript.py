"""A scrolling conversation, built from one role's events."""

from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.widget import Widget

from nexforge import events
from nexforge.chat.conversation import OWN_CALL
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.reply import Reply
from nexforge.tui.widgets.thinking import Thinking
from nexforge.tui.widgets.tool_card import ToolCard
from nexforge.wording import t

# Layout slows with every mounted widget, so past the first mark the oldest go, down to the second.
PRUNE_ABOVE, PRUNE_TO = 300, 200
HANDOFF = "the handoff"  # the key of its card


class Transcript(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Transcript {
        padding: 0 1;
        scrollbar-size-vertical: 1;
        scrollbar-gutter: stable;
        scrollbar-color: $line;
        scrollbar-background: $background;
        /* Anchored content that is shorter than the pane would sink to its bottom. */
        & > VerticalGroup { min-height: 100%; }
        Note:first-child, Note.attached, Reply.attached { margin-top: 0; }
    }
    """

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.entries = VerticalGroup()
        self.unfolded = False
        self._reply: Reply | None = None
        self._thinking: Thinking | None = None
        self._cards: dict[str, ToolCard] = {}

    def compose(self) -> ComposeResult:
        yield self.entries

    def on_mount(self) -> None:
        self.anchor()

    async def add(self, widget: Widget) -> None:
        if isinstance(widget, Fold):
            widget.unfolded = self.unfolded
        await self.entries.mount(widget)
        if len(self.entries.children) > PRUNE_ABOVE:
            await self.entries.remove_children(self.entries.children[:-PRUNE_TO])
            await self.entries.mount(Note(t("app.pruned")), before=0)

    async def show(self, event: events.RoleEvent) -> None:
        match event:
            case events.ThinkingPiece(_, text):
                if not self._thinking:
                    self._thinking = Thinking()
                    await self.add(self._thinking)
                self._thinking.write(text)
            case events.TextPiece(role, text) if self._reply or text.strip():
                if not self._reply:
                    self._reply = Reply(role).set_class(bool(self._thinking), "attached")
                    await self.add(self._reply)
                await self._reply.write(text)
            case events.Replied(_, text):
                await self.end_reply(text)
            case events.Retrying():
                if self._reply:
                    self._reply.add_class("void")
                await self.end_reply()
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
            case events.ToolFinished(_, call_id, _, ok, output, diff):
                self.finish_card(call_id, ok, output, diff)

    async def start_card(self, key: str, card: ToolCard) -> None:
        self._cards[key] = card
        await self.add(card)

    def finish_card(self, key: str, ok: bool, output: str, diff: str = "") -> None:
        if card := self._cards.pop(key, None):
            card.finish(ok, output, diff)

    async def end_reply(self, whole: str | None = None) -> None:
        reply, self._reply, self._thinking = self._reply, None, None
        if reply:
            await reply.finish(whole)

    async def settle(self) -> None:
        """Closes whatever an interrupted turn left open."""
        await self.end_reply()
        for key in list(self._cards):
            self.finish_card(key, False, "")

    async def clear(self) -> None:
        await self.settle()
        await self.entries.remove_children()

    async def clear_finished(self) -> None:
        """What is still being written stays."""
        live = {self._reply, self._thinking, *self._cards.values()}
        await self.entries.remove_children([entry for entry in self.entries.children if entry not in live])

    def follow(self) -> None:
        self.anchor()

    def unfold_all(self, unfolded: bool) -> None:
        self.unfolded = unfolded
        for entry in self.entries.children:
            if isinstance(entry, Fold):
                entry.unfold(unfolded)
