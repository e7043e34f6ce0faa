"""How full a role's context is: ten segments and a figure."""

from textual.content import Content

from nexforge.context_policy import Fill
from nexforge.events import ContextFilled
from nexforge.tui.widgets.plain import plain

_STYLES = {"green": "$success", "yellow": "$caution", "orange": "$warning", "red": "$error"}


def gauge(filled: ContextFilled | None) -> Content:
    """`≈` marks an estimate, and `?` a window that is only assumed."""
    fill = Fill(filled.tokens, filled.window) if filled else Fill(0, 1)
    full, empty = fill.bar
    figure = f"{fill.percent}%" if filled else "–"
    if filled and filled.tokens:
        figure = f"≈{figure}" if filled.estimated else figure
        figure = f"{figure}?" if filled.window_source == "assumed" else figure
    return Content.assemble(
        plain(full, _STYLES[fill.colour]), plain(empty, "$quiet"), " ", plain(figure, _STYLES[fill.colour])
    )
