"""`nf --local [MODEL]`: fetch a model, and make it the user's default."""

import os
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.cli.console import agrees, show, tell
from nexforge.config.loading import Config
from nexforge.config.places import typed_path
from nexforge.config.presets import LOCAL, PRESETS
from nexforge.config.toml_files import save_values
from nexforge.display.figures import size
from nexforge.providers.local.installed import InstalledModel, add_installed_model, installed_models, server_program

_OUTRANKING = ("NEXFORGE_BASE_URL", "NEXFORGE_MODEL", "NEXFORGE_DIRECTOR_MODEL")


def set_up_local(config: Config, typed: str, yes: bool) -> int:
    home = config.places.home
    if not config.providers[LOCAL].is_served_by_us:
        raise UserError(t("local.name_taken", path=config.places.models_file))
    server_program()  # before gigabytes are fetched for nothing
    file = typed_path(typed) if typed.lower().endswith(".gguf") else None
    name = file.stem if file else typed or PRESETS[LOCAL].default_model
    if file or name not in installed_models(home):
        if not (model := _obtained(name, file, home, yes)):
            show(t("local.declined"))
            return 1
        add_installed_model(home, name, model)
    values = {"provider": LOCAL, "model": name, "base_url": None, "director_provider": None, "director_model": None}
    save_values(config.places.user_config, "models", values)
    show(t("local.ready", name=name, path=config.places.user_config))
    outranking = [variable for variable in _OUTRANKING if os.environ.get(variable)]
    if outranking:
        tell(f"nf: {t('local.outranked', names=', '.join(outranking))}")
    return 0


def _obtained(name: str, file: Path | None, home: Path, yes: bool) -> InstalledModel | None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from nexforge.providers.local import hub
    except ModuleNotFoundError as error:
        raise UserError(t("local.no_extra", module=error.name)) from None
    if file:
        return hub.described(file.absolute())
    offer = hub.look_up(name)
    if not (yes or agrees(t("local.question", name=name, size=size(offer.size)))):
        return None
    first, *_ = map(offer.download, offer.sizes)
    tell(t("local.preparing"))
    return hub.described(hub.made_loadable(offer, first, home))
