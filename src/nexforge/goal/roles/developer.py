"""What a goal needs of a developer, and what it gives one. `built_in.py` and `outside/` each implement it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.project_rules import ProjectRules
from nexforge.config.loading import Config
from nexforge.events import Emit
from nexforge.goal.machine.facts import Fact
from nexforge.goal.machine.state import State
from nexforge.goal.roles.developer_history import DeveloperHistory
from nexforge.providers.client import ModelClient
from nexforge.snapshots.authorship import Authorship
from nexforge.system.hooks import Hooks
from nexforge.tools.workspace import Workspace


class Developer(Protocol):
    """Whatever does the work of a round. It emits its `Usage`, and leaves all counting to the goal."""

    @property
    def client(self) -> ModelClient | None:
        """The model that NexForge calls for it, if any."""

    async def work(self, state: State) -> Fact:
        """Takes one turn. It gives `Reported`, `DeveloperFailed`, or `Halted` if no other turn could fare better."""


@dataclass(frozen=True)
class DeveloperSetup:
    """All that a developer is given by its goal."""

    config: Config
    workspace: Workspace
    rules: ProjectRules
    hooks: Hooks
    history: DeveloperHistory
    authorship: Authorship  # a developer writes only inside its `writing()`
    extensions: Extensions | None
    emit: Emit
    reason_not_to_spend: Callable[[], str]  # empty while the budget lasts
    take_guidance: Callable[[], str]  # what the director has added since the turn began
