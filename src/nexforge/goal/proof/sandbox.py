"""A goal's sandbox, from the settings and from what the user has said for this goal."""

from pathlib import Path

from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.goal.machine.state import State
from nexforge.tools.sandbox import Sandbox, available_sandbox
from nexforge.wording import t


def sandbox_for(config: Config) -> Sandbox:
    settings = config.settings.goal
    if settings.sandbox == "on" and not available_sandbox():
        raise UserError(t("terms.sandbox_required"))
    return Sandbox.of(config.places, settings)


def sandbox_state(config: Config, state: State) -> str:
    """Its name, or "off", or "none" where the system has none."""
    wanted = config.settings.goal.sandbox != "off" if state.sandbox is None else state.sandbox
    return (available_sandbox() or "none") if wanted else "off"


def confine(sandbox: Sandbox, config: Config, state: State) -> None:
    sandbox.active = sandbox_state(config, state) not in ("off", "none")
    sandbox.hidden = (Path(state.holdout.folder),) if state.holdout else ()
