"""Which part performs each of the machine's actions."""

import asyncio
import contextlib
import sys
from collections.abc import Callable
from functools import partial

from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.project_rules import ProjectRules
from nexforge.agent.system_prompt import system_prompt
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.turn import Agent
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.events import Emit, Event, Notice
from nexforge.goal.evidence.gathering import Evidence
from nexforge.goal.limits import Limits
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import Action, due, step
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.moving_work import go_to_new_start, put_work_back, refusal_for_markers
from nexforge.goal.output.refusals import SandboxRefusals
from nexforge.goal.record import Record
from nexforge.goal.roles.built_in import BuiltInDeveloper
from nexforge.goal.roles.developer import Developer, DeveloperSetup
from nexforge.goal.roles.developer_history import TRANSCRIPT, DeveloperHistory
from nexforge.goal.roles.director import MAX_STEPS, Director
from nexforge.goal.roles.director_history import KEPT_OF_THRESHOLD
from nexforge.goal.roles.off_peak import wait_for_off_peak
from nexforge.goal.roles.screenshots import MAX_SCREENSHOTS, with_evidence
from nexforge.goal.rollback import plan_rollback, roll_back, target_named
from nexforge.goal.setting_up import set_up
from nexforge.proof.running.sandbox import confine, sandbox_for
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import director_endpoint
from nexforge.snapshots.authorship import Authorship
from nexforge.snapshots.taking import Snapshots
from nexforge.system.hook_scripts import HookScripts
from nexforge.system.hooks import Hooks
from nexforge.system.permissions import Permissions
from nexforge.tools.builtin import READ_ONLY_TOOLS, usable
from nexforge.tools.workspace import Workspace


class Actions:
    """The parts that work on one run of a goal: the director, the developer and the gatherer of evidence."""

    def __init__(
        self,
        config: Config,
        record: Record,
        limits: Limits,
        add_fact: Callable[[facts.Fact], None],
        emit: Emit,
        take_guidance: Callable[[], str],
        extensions: Extensions | None,
    ) -> None:
        self._config, self._record, self._add_fact = config, record, add_fact
        self._sandbox = sandbox_for(config)
        self._emit = emit = _with_refusals_told(emit, SandboxRefusals(self._sandbox, sys.platform == "darwin"))
        self._workspace = Workspace(
            config.places,
            config.keys,
            record.state.start.id,
            self._sandbox,
            Permissions.of(config),
            config.settings.web,
            opened=config.settings.goal.sandbox_readable,
        )
        self._hook_scripts = HookScripts(self._sandbox, config.settings)
        rules = ProjectRules(self._workspace, config, emit)
        self._hooks = Hooks(config.settings.hooks, self._workspace, emit)
        patience = config.settings.network.patience
        self._director_client = ModelClient(config, director_endpoint(config), "director", emit, patience)
        self._director_client.objection = limits.reason_not_to_spend
        self._director = self._new_director(rules.text)

        self._snapshots = Snapshots(self._workspace)
        self._evidence = Evidence(self._workspace, self._snapshots, config.settings.goal.check_timeout, emit)
        self._authorship = Authorship(self._workspace, self._snapshots, lambda: bool(self._workspace.jobs.running))
        self._transcript = DeveloperHistory(record.open_file(TRANSCRIPT))
        self._developer_setup = DeveloperSetup(
            config,
            self._workspace,
            rules,
            self._hooks,
            self._transcript,
            self._authorship,
            extensions,
            emit,
            limits.reason_not_to_spend,
            take_guidance,
        )
        self._developers: dict[str, Developer] = {}
        # Held by whatever reads the tree or runs a check, since a check may have files swapped.
        self._tree_lock = asyncio.Lock()
        self._copying_lock = asyncio.Lock()
        self._copying: asyncio.Task[None] | None = None  # of the files that only git has

    def apply_terms(self, state: State) -> None:
        confine(self._sandbox, self._config, state.proof_terms)

    async def perform(self, action: Action, state: State) -> facts.Fact:
        self.apply_terms(state)
        async with self._copying_lock:
            if not self._sandbox.active:
                await finish_in_thread(self._record.backup.keep_archives_and_settings)
            elif not self._hook_scripts.is_watching:
                await finish_in_thread(self._hook_scripts.begin_watching)
        if not state.ending:  # what is left to do then needs no model
            client = self._working_client if action is Action.DEVELOP else self._director_client
            await client.ask_window()
        match action:
            case Action.PLAN:
                self._copy_files()  # while the director thinks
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
                case Action.SET_UP:
                    if state.move:
                        await finish_in_thread(go_to_new_start, self._config.places, state.move)
                    timeout = self._config.settings.goal.check_timeout
                    return await set_up(self._workspace, state.setup, timeout, self._emit)
                case Action.APPLY_WORK:
                    return await put_work_back(self._config.places, state, self._evidence, self._authorship)
                case Action.VERIFY if refusal := refusal_for_markers(self._config.places, state):
                    return facts.FellShort(refusal)
                case Action.MEASURE if await self._evidence.is_stale(state):
                    return await self._evidence.gather(state, self._transcript.tried_new)
                case Action.MEASURE | Action.PUT_BEST_BACK | Action.BRING_ATTEMPT_BACK | Action.CONFIRM:
                    return await self._perform_for_number(action, state)
                case Action.TAKE_BASELINE | Action.VERIFY if state.number:
                    return await self._perform_for_number(action, state)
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
        is_set_aside = state.number and state.number.set_aside is not None  # the files are not the round's
        if state.stage in (Stage.DEVELOP, Stage.GATHER) and not is_set_aside:
            return facts.RoundCutShort(await self._evidence.snapshot(state))
        return None

    async def close(self) -> None:
        self._snapshots.abandoned.set()
        if self._copying:
            await self._copying
        with contextlib.suppress(OSError):  # then the watch stays on disk, and still counts
            await finish_in_thread(self._hook_scripts.end_watching)
        await finish_in_thread(self._snapshots.safekeeping.release)
        await self._director_client.close()
        for developer in self._developers.values():
            if developer.client:
                await developer.client.close()

    def _new_director(self, rules: str) -> Director:
        settings, history, client = self._config.settings, self._record.director_history, self._director_client
        tools = usable(READ_ONLY_TOOLS, self._workspace) if settings.ui.director_tools else []
        toolbox = Toolbox(tools, self._workspace, "director", self._emit, hooks=self._hooks)
        system = partial(system_prompt, self._workspace, rules, ["director"])
        share = KEPT_OF_THRESHOLD * settings.context.threshold / 100
        history.max_tokens = lambda: client.window.tokens * share
        history.on_trim = lambda count: self._emit(Notice(t("goal.trimmed", count=count)))
        return Director(Agent(client, toolbox, system, settings.context, MAX_STEPS), history)

    def _developer_for(self, state: State) -> Developer:
        """Each is made when it is first needed, so that a goal with an outside developer needs no key for our own."""
        if state.developer not in self._developers:
            if state.developer:
                from nexforge.goal.roles.outside.developer import OutsideDeveloper

                self._developers[state.developer] = OutsideDeveloper(self._developer_setup)
            else:
                self._developers[state.developer] = BuiltInDeveloper(self._developer_setup)
        return self._developers[state.developer]

    @property
    def _working_client(self) -> ModelClient:
        """Beside an outside developer only the director's provider is used."""
        return self._developer_for(self._record.state).client or self._director_client

    def _copy_files(self) -> asyncio.Task[None]:
        def copy() -> None:
            with contextlib.suppress(UserError, OSError):  # the developer's turn tries again, and reports it
                self._snapshots.finish_copying()

        self._copying = self._copying or asyncio.create_task(asyncio.to_thread(copy))
        return self._copying

    async def _develop(self, state: State) -> facts.Fact:
        await asyncio.shield(self._copy_files())
        await asyncio.to_thread(self._snapshots.finish_copying)  # a goal with no check has its first snapshot later
        self._authorship.watch = await self._evidence.watch(state)
        try:
            fact = await self._developer_for(state).work(state)
            if isinstance(fact, facts.Reported):
                fact, not_kept = await asyncio.to_thread(with_evidence, fact, state, self._workspace, self._snapshots)
                if not_kept:
                    told = t("review.screenshots_not_kept", names=listed(not_kept, 5), limit=MAX_SCREENSHOTS)
                    self._emit(Notice(told, "warning"))
            return fact
        finally:
            self._authorship.end_turn()
            # A job could change files under the checks, or answer in their server's place.
            await self._workspace.jobs.end_all()

    async def _begin_round(self, state: State) -> facts.Fact:
        has_waited = await wait_for_off_peak(self._config, state, self._wants_off_peak, self._emit)
        balance = await self._working_client.balance()
        if balance and balance.empty:
            return facts.Halted("limit", t("provider.account_empty", detail=balance.text), "balance")
        # What the user did to the files in those hours is no round's work.
        if has_waited:
            return facts.RoundBegan(await self._evidence.snapshot(state))
        return facts.RoundBegan(await self._evidence.start_of_round(state))

    def _wants_off_peak(self) -> bool:
        state = self._record.state
        return state.off_peak and Action.BEGIN_ROUND in due(state)

    async def _perform_for_number(self, action: Action, state: State) -> facts.Fact:
        from nexforge.goal.number_actions import NumberActions  # a goal with no number starts without it

        return await NumberActions(self._evidence, self._snapshots, self._add_way_back).perform(action, state)

    async def _roll_back(self, state: State) -> facts.Fact:
        present = await self._evidence.snapshot(state)
        try:
            target = target_named(state, str(state.rollback))
            plan = await asyncio.to_thread(plan_rollback, state, self._snapshots, target, present)
        except UserError:
            return facts.RolledBack("", 0, note=prompt("not_rolled_back", round=state.rollback))
        watch = await self._evidence.watch(state)
        if plan.has_effect:
            self._add_way_back(facts.Saved(present))
        return await finish_in_thread(roll_back, self._snapshots, watch, plan, by_user=False)

    def _add_way_back(self, fact: facts.Fact) -> None:
        """It is on disk before a file is touched."""
        expected = step(self._record.state, fact)
        self._add_fact(fact)
        if (self._record.state.saved, self._record.state.number) != (expected.saved, expected.number):
            raise UserError(t("rollback.not_done"), "unwritable")


def _with_refusals_told(emit: Emit, refusals: SandboxRefusals) -> Emit:
    def emit_and_explain(event: Event) -> None:
        emit(event)
        if notice := refusals.notice_for(event):
            emit(notice)

    return emit_and_explain
