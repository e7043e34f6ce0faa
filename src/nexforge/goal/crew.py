"""Who performs each of the machine's actions."""

import asyncio
from collections.abc import Callable
from functools import partial

from nexforge.agent.system_prompt import project_rules, system_prompt
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.turn import Agent
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Emit, Notice
from nexforge.extensions.registry import Extensions
from nexforge.goal import facts
from nexforge.goal.confinement import confine, sandbox_for
from nexforge.goal.developer import Developer
from nexforge.goal.developer_history import TRANSCRIPT, DeveloperHistory
from nexforge.goal.director import MAX_STEPS, Director
from nexforge.goal.director_history import KEPT_OF_THRESHOLD
from nexforge.goal.evidence import Evidence
from nexforge.goal.machine import Action, due
from nexforge.goal.off_peak import wait_for_off_peak
from nexforge.goal.record import Record
from nexforge.goal.rollback import roll_back, rollback_changes, target_named
from nexforge.goal.state import Stage, State
from nexforge.goal.tree.snapshots import Snapshots
from nexforge.prompts import prompt
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint, director_endpoint
from nexforge.tools.builtin import ALL_TOOLS, READ_ONLY_TOOLS
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


class Crew:
    def __init__(
        self, config: Config, record: Record, emit: Emit, guidance: Callable[[], str], extensions: Extensions | None
    ) -> None:
        self.outer_objection: Callable[[], str] = str  # of a budget that covers more than this goal
        settings = config.settings
        self._config, self._record, self._emit, self._sandbox = config, record, emit, sandbox_for(config)
        workspace = Workspace(config.places, config.keys, record.state.start.id, self._sandbox, settings.web)
        self._workspace, self._extensions, self._guidance = workspace, extensions, guidance
        rules = project_rules(workspace, emit)
        patience = settings.network.patience

        self._director_client = ModelClient(config, director_endpoint(config), "director", emit, patience)
        toolbox = Toolbox(READ_ONLY_TOOLS if settings.ui.director_tools else (), workspace, "director", emit)
        system = partial(system_prompt, workspace, rules, ["director"])
        agent = Agent(self._director_client, toolbox, system, settings.context, MAX_STEPS)
        self._director = Director(agent, record.director_history)
        window, share = self._director_client.window, KEPT_OF_THRESHOLD * settings.context.threshold / 100
        record.director_history.room = lambda: window.tokens * share
        record.director_history.on_trim = lambda count: emit(Notice(t("goal.trimmed", count=count)))

        self._developer_client = ModelClient(config, developer_endpoint(config), "developer", emit, patience)
        toolbox = Toolbox(ALL_TOOLS, workspace, "developer", emit)
        system = partial(system_prompt, workspace, rules, ["developer", "working"])
        self._transcript = DeveloperHistory(record.open_file(TRANSCRIPT))
        agent = Agent(self._developer_client, toolbox, system, settings.context, interjection=guidance, must_act=True)
        self._developer = Developer(agent, self._transcript)

        self._director_client.objection = self._developer_client.objection = self._objection
        self._snapshots = Snapshots(workspace)
        self._evidence = Evidence(workspace, self._snapshots, settings.goal.check_timeout, emit)
        # Held by whatever reads the tree or runs a check, since a check may have files swapped.
        self._tree_lock = asyncio.Lock()

    def apply_terms(self, state: State) -> None:
        confine(self._sandbox, self._config, state)
        if not self._sandbox.active:
            self._record.safe.keep_the_rest()

    async def perform(self, action: Action, state: State) -> facts.Fact:
        self.apply_terms(state)
        await (self._working_client if action is Action.DEVELOP else self._director_client).ask_window()
        match action:
            case Action.PLAN:
                return await self._director.plan(state)
            case Action.DEVELOP:
                return await self._develop(state)
            case Action.REVIEW:
                async with self._tree_lock:
                    if await self._evidence.is_stale(state):
                        return await self._evidence.gather(state, self._transcript.tried_new)
                return await self._director.review(state)
            case Action.ANSWER:
                return await self._director.answer(state)
        async with self._tree_lock:
            match action:
                case Action.TAKE_BASELINE:
                    return await self._evidence.take_baseline(state)
                case Action.BEGIN_ROUND:
                    return await self._begin_round(state)
                case Action.GATHER:
                    return await self._evidence.gather(state, self._transcript.tried_new)
                case Action.FREEZE:
                    return await self._evidence.freeze(state)
                case Action.ROLL_BACK:
                    return await self._roll_back(state)
                case Action.VERIFY:
                    return await self._evidence.verify(state)

    async def last_look(self, state: State) -> facts.Fact | None:
        """So that a round that was cut short has a diff too, and can be gone back to."""
        if state.stage in (Stage.DEVELOP, Stage.GATHER):
            return facts.Stood(await self._evidence.snapshot(state))
        return None

    async def close(self) -> None:
        self._snapshots.abandoned.set()
        await self._director_client.close()
        await self._developer_client.close()

    @property
    def _working_client(self) -> ModelClient:
        """Beside an outside developer only the director's provider is used."""
        return self._director_client if self._record.state.developer else self._developer_client

    async def _develop(self, state: State) -> facts.Fact:
        if state.developer:
            from nexforge.goal.outside.turn import OutsideDeveloper

            hooks = (self._emit, self._objection, self._guidance)
            return await OutsideDeveloper(self._config, self._workspace, self._transcript, *hooks).work(state)
        if self._extensions:
            await self._extensions.wait_for_tools()
            self._developer.offer([*ALL_TOOLS, *self._extensions.tools()])
        try:
            return await self._developer.work(state)
        finally:
            # A job could change files under the checks, or answer in their server's place.
            await self._workspace.jobs.end_all()

    def _objection(self) -> str:
        state = self._record.state
        return t("ending.budget", detail=f"{state.budget_usd:g}") if state.is_over_budget else self.outer_objection()

    async def _begin_round(self, state: State) -> facts.Fact:
        has_waited = await wait_for_off_peak(self._config, self._wants_off_peak, self._emit)
        balance = await self._working_client.balance()
        if balance and balance.empty:
            return facts.Halted("limit", t("provider.account_empty", detail=balance.text))
        # What the user did to the files in those hours is no round's work.
        return facts.RoundBegan(await (self._evidence.snapshot if has_waited else self._evidence.start_of_round)(state))

    def _wants_off_peak(self) -> bool:
        state = self._record.state
        return state.off_peak and Action.BEGIN_ROUND in due(state)

    async def _roll_back(self, state: State) -> facts.Fact:
        present = await self._evidence.snapshot(state)
        try:
            target = target_named(state, str(state.rollback))
            changes = await asyncio.to_thread(rollback_changes, state, self._snapshots, target, present)
        except UserError:
            return facts.RolledBack("", 0, note=prompt("not_rolled_back", round=state.rollback))
        return roll_back(self._snapshots, changes, target, by_user=False)
