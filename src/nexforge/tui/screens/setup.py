"""The first start: paste a key, or pick a local model."""

import os

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Input, OptionList, Static

from nexforge.base.errors import DownloadWanted, UserError
from nexforge.base.wording import t
from nexforge.config.keys import save_key
from nexforge.config.loading import Config, Layer, load_config
from nexforge.config.presets import PRESETS
from nexforge.config.toml_files import save_values
from nexforge.providers.discovery import LocalModel, check_key, find_local_models
from nexforge.providers.endpoint import endpoint_of
from nexforge.providers.local.installed import server_program
from nexforge.tui.screens.picker import Picker
from nexforge.tui.widgets.plain import plain


class Setup(Screen[Layer | None]):
    """The first start's screen. It gives what was chosen, to outrank the flags; None if nothing was saved."""

    CSS_PATH = "setup.tcss"
    BINDINGS = [
        Binding("escape,ctrl+c", "dismiss(None)", priority=True),
        Binding("f2", "other_provider"),
        Binding("f3", "download"),
        Binding("f5", "look"),
    ]

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config, self._places = config, config.places
        self._is_address_fixed = bool(os.environ.get("NEXFORGE_BASE_URL"))  # it outranks whatever would be saved
        self._keyed = [name for name, each in config.providers.items() if not each.free]
        # A local provider takes no key, so a pasted one is for the default provider.
        self._provider = config.settings.models.provider
        if self._provider not in self._keyed and not self._is_address_fixed:
            self._provider = self._keyed[0]
        self._found: list[LocalModel] = []

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("setup.title")), plain(t("setup.keys"))
            yield Static(id="paste")
            yield Input(placeholder="sk-…", password=True)
            yield Static(plain(t("setup.saved_where")), id="outcome")
            yield Static(id="local")
            yield OptionList()
            if not self._is_address_fixed:
                yield Static(plain(t("setup.download"), "$quiet"))

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self._ask_for_key()
        self.action_look()

    @work(exclusive=True, group="provider")
    async def action_other_provider(self) -> None:
        if self._is_address_fixed:
            return
        titles = [self._config.providers[name].title for name in self._keyed]
        picker = Picker(t("model.providers"), titles, self._keyed.index(self._provider))
        if (picked := await self.app.push_screen_wait(picker)) is not None:
            self._provider = self._keyed[picked]
            self._ask_for_key()

    def action_download(self) -> None:
        if self._is_address_fixed:
            return
        try:
            server_program()
        except UserError as error:
            self._tell(str(error), refused=True)
        else:
            self.app.exit(DownloadWanted())

    @work(exclusive=True, group="look")
    async def action_look(self) -> None:
        label, options = self.query_one("#local", Static), self.query_one(OptionList)
        if self._is_address_fixed:
            label.update(plain(t("setup.address_fixed"), "$quiet"))
            return
        label.update(plain(t("setup.looking"), "$quiet"))
        self._found = await find_local_models()
        label.update(plain(t("setup.pick")) if self._found else plain(t("setup.none_found"), "$quiet"))
        options.set_options(plain(f"{PRESETS[found.provider].title} · {found.model}") for found in self._found)
        options.display = bool(self._found)
        options.highlighted = 0 if self._found else None

    @work(exclusive=True, group="check")
    async def on_input_submitted(self, event: Input.Submitted) -> None:
        key = event.value.strip().strip("\"'")
        self._tell(t("setup.checking"))
        try:
            models = await check_key(endpoint_of(self._config, self._provider), key)
            save_key(self._places.key_file, self._provider, key)
            choice = await self._choice_with_key(models)
        except UserError as error:
            self._tell(str(error), refused=True)
            event.input.select_all()
        else:
            self.dismiss(choice)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        found = self._found[event.option_index]
        try:
            choice = self._save_choice(found.provider, found.base_url, found.model)
        except UserError as error:
            self._tell(str(error), refused=True)
        else:
            self.dismiss(choice)

    async def _choice_with_key(self, models: list[str]) -> Layer:
        """A key that is only added, as for the director, leaves a working choice as it is."""
        stored, is_asked_for = load_config(self._places), self._provider == self._config.settings.models.provider
        endpoint = endpoint_of(stored, stored.settings.models.provider, stored.settings.models.model)
        model = self._config.settings.models.model if is_asked_for else ""
        title = self._config.providers[self._provider].title
        if not (model or self._config.providers[self._provider].default_model):
            picked = await self.app.push_screen_wait(Picker(t("model.models", provider=title), models))
            if picked is None:
                raise UserError(t("provider.no_model", provider=title))
            model = models[picked]
        elif is_asked_for and not endpoint.lacks_key:
            return {}
        keeps_address = self._provider == endpoint.provider
        return self._save_choice(self._provider, None if keeps_address else "", model)

    def _ask_for_key(self) -> None:
        question = plain(t("setup.paste", provider=self._config.providers[self._provider].title))
        hint = plain("" if self._is_address_fixed else f"  {t('setup.other_provider')}", "$quiet")
        self.query_one("#paste", Static).update(question + hint)

    def _save_choice(self, provider: str, base_url: str | None, model: str) -> Layer:
        values = {"provider": provider, "model": model}
        if base_url is not None:
            values |= {"base_url": base_url, "director_provider": "", "director_model": ""}
        save_values(self._places.user_config, "models", values)
        return {"models": values}

    def _tell(self, text: str, refused: bool = False) -> None:
        self.query_one("#outcome", Static).set_class(refused, "refused").update(plain(text))
