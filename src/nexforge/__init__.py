"""NexForge, a terminal coding agent.

Public in Python are the names below, and the modules `nexforge.commands`, `nexforge.events` and `nexforge.plugin`.
Each is loaded when it is first used, since every start of `nf`, and every hook, imports this file.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nexforge.base.errors import UserError
    from nexforge.commands import Terms
    from nexforge.goal.service import Goal, Goals
    from nexforge.scripting import run_goal
    from nexforge.version import __version__

__all__ = ["Goal", "Goals", "Terms", "UserError", "__version__", "run_goal"]

_MODULE_OF = {
    "Goal": "goal.service",
    "Goals": "goal.service",
    "Terms": "commands",
    "UserError": "base.errors",
    "__version__": "version",
    "run_goal": "scripting",
}


def __getattr__(name: str) -> object:
    import importlib

    if name in ("commands", "events", "plugin"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
