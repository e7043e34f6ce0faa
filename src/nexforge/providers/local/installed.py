"""The models that `nf --local` has made ready. No other file is ever served, whatever a project's settings name."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.wording import t
from nexforge.system.programs import find_program

USUAL_WINDOW = 32_768  # tokens. A model's whole window can take more memory than its weights
SERVER_PROGRAM = "llama-server"


class InstalledModel(Struct, frozen=True):
    """A model file that `nf --local` has made ready."""

    file: str
    trained_window: int

    def window(self, declared: int) -> int:
        return min(declared or USUAL_WINDOW, self.trained_window or USUAL_WINDOW)


class _InstalledModels(Struct):
    version: Literal[1] = 1
    models: dict[str, InstalledModel] = {}


def installed_models(home: Path) -> dict[str, InstalledModel]:
    listed = read_or_empty(home / "local_models.json", _InstalledModels).models
    return {name: model for name, model in listed.items() if Path(model.file).is_file()}


def add_installed_model(home: Path, name: str, model: InstalledModel) -> None:
    write_json(home / "local_models.json", _InstalledModels(models=installed_models(home) | {name: model}))


def server_program() -> str:
    if not (program := find_program(SERVER_PROGRAM)):
        raise UserError(t("local.no_server"))
    return program
