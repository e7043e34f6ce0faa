"""Who performs each of the machine's actions."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from nexforge.agent.history import files_seen_in
from nexforge.agent.system_prompt import project_rules, system_prompt
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.turn import Agent
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Emit, Notice
from nexforge.extensions.registry import Extensions
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import Action, due
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.proof.evidence import Evidence
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.goal.record import Record
from nexforge.goal.roles.built_in import Developer
from nexforge.goal.roles.developer_history import TRANSCRIPT, DeveloperHistory
from nexforge.goal.roles.director import MAX_STEPS, Director
from nexforge.goal.roles.director_history import KEPT_OF_THRESHOLD
from nexforge.goal.roles.off_peak import wait_for_off_peak
from nexforge.goal.snapshots.authorship import Authorship
from nexforge.goal.snapshots.rollback import plan_rollback, roll_back, target_named
from nexforge.goal.snapshots.taking import Snapshots
from nexforge.prompts import prompt
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint, director_endpoint
from nexforge.threads import finish_in_thread
from nexforge.tools.builtin import ALL_TOOLS, READ_ONLY_TOOLS
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


class Actions:
    def __init__(
        self,
        config: Config,
        record: Record,
        add_fact: Callable[[facts.Fact], None],
        emit: Emit,
        guidance: Callable[[], str],
        extensions: Extensions | None,
    ) -> None:
        self._add_fact = add_fact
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

        self._director_client.objection = self._objection

        self._transcript = DeveloperHistory(record.open_file(TRANSCRIPT))
        self._own_developer: tuple[Developer, ModelClient] | None = None
        self._rules = rules
        self._snapshots = Snapshots(workspace)
        self._authorship = Authorship(workspace, self._snapshots)
        self._evidence = Evidence(workspace, self._snapshots, settings.goal.check_timeout, emit)
        # Held by whatever reads the tree or runs a check, since a check may have files swapped.
        self._tree_lock = asyncio.Lock()
        self._copying_lock = asyncio.Lock()

    def apply_terms(self, state: State) -> None:
        confine(self._sandbox, self._config, state)

    async def perform(self, action: Action, state: State) -> facts.Fact:
        self.apply_terms(state)
        if not self._sandbox.active:
            async with self._copying_lock:
                await finish_in_thread(self._record.backup.keep_archives_and_settings)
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

    async def final_snapshot(self, state: State) -> facts.Fact | None:
        """So that a round that was cut short has a diff too, and can be gone back to."""
        if state.stage in (Stage.DEVELOP, Stage.GATHER):
            return facts.RoundCutShort(await self._evidence.snapshot(state))
        return None

    async def close(self) -> None:
        self._snapshots.abandoned.set()
        await self._director_client.close()
        if self._own_developer:
            await self._own_developer[1].close()

    @property
    def _working_client(self) -> ModelClient:
        """Beside an outside developer only the director's provider is used."""
        return self._director_client if self._record.state.developer else self._built_in_developer()[1]

    def _built_in_developer(self) -> tuple[Developer, ModelClient]:
        """Made when it is first needed, so that a goal with an outside developer needs no key for it."""
        if not self._own_developer:
            config, settings, emit = self._config, self._config.settings, self._emit
            client = ModelClient(config, developer_endpoint(config), "developer", emit, settings.network.patience)
            client.objection = self._objection
            workspace = replace(self._workspace, seen=files_seen_in(self._transcript.messages))
            toolbox = Toolbox(ALL_TOOLS, workspace, "developer", emit, writing=self._authorship.writing)
            system = partial(system_prompt, self._workspace, self._rules, ["developer", "working"])
            agent = Agent(client, toolbox, system, settings.context, interjection=self._guidance, must_act=True)
            self._own_developer = Developer(agent, self._transcript), client
        return self._own_developer

    async def _develop(self, state: State) -> facts.Fact:
        self._authorship.watch = await self._evidence.watch(state)
        try:
            if state.developer:
                from nexforge.goal.roles.outside.developer import OutsideDeveloper

                hooks = (self._emit, self._objection, self._guidance)
                async with self._authorship.writing():
                    return await OutsideDeveloper(self._config, self._workspace, self._transcript, *hooks).work(state)
            developer, _ = self._built_in_developer()
            if self._extensions:
                await self._extensions.wait_for_tools()
                developer.offer([*ALL_TOOLS, *self._extensions.tools()])
            return await developer.work(state)
        finally:
            self._authorship.end_turn()
            # A job could change files under the checks, or answer in their server's place.
            await self._workspace.jobs.end_all()

    def _objection(self) -> str:
        state = self._record.state
        return t("ending.budget", detail=f"{state.budget_usd:g}") if state.is_over_budget else self.outer_objection()

    async def _begin_round(self, state: State) -> facts.Fact:
        has_waited = await wait_for_off_peak(self._config, state, self._wants_off_peak, self._emit)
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
            plan = await asyncio.to_thread(plan_rollback, state, self._snapshots, target, present)
        except UserError:
            return facts.RolledBack("", 0, note=prompt("not_rolled_back", round=state.rollback))
        watch = await self._evidence.watch(state)
        if plan.changes:
            self._add_fact(facts.Saved(present))  # the way back is on disk before a file is touched
            if self._record.state.saved == state.saved:  # it could not be written, and that has paused the goal
                return facts.Halted("paused", t("rollback.not_done"))
        return await finish_in_thread(roll_back, self._snapshots, watch, plan, by_user=False)
