"""The sandbox in which checks run, from the settings and from the terms."""

from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.proof.terms import ProofTerms
from nexforge.system.project import Project
from nexforge.system.sandbox import Sandbox, available_sandbox


def sandbox_for(config: Config) -> Sandbox:
    settings = config.settings.goal
    if settings.sandbox == "on" and not available_sandbox():
        raise UserError(t("terms.sandbox_required"))
    return Sandbox.of(config.places, settings)


def sandbox_state(config: Config, terms: ProofTerms) -> str:
    """Its name, or "off", or "none" where the system has none."""
    is_wanted = terms.sandbox
    if is_wanted is None:
        is_wanted = config.settings.goal.sandbox != "off"
    if not is_wanted:
        return "off"
    return available_sandbox() or "none"


def confine(sandbox: Sandbox, config: Config, terms: ProofTerms) -> None:
    sandbox.active = sandbox_state(config, terms) not in ("off", "none")
    sandbox.hidden = (Path(terms.holdout.folder),) if terms.holdout else ()


def confined_project(config: Config, terms: ProofTerms, owner: str) -> Project:
    sandbox = sandbox_for(config)
    confine(sandbox, config, terms)
    return Project(config.places, config.keys, owner, sandbox)
