"""Keeps what the user switched while running, in the project's settings."""

from collections.abc import Mapping

from nexforge.config.layer import read_checked
from nexforge.config.places import Places
from nexforge.config.settings import Settings
from nexforge.config.toml_files import save_values
from nexforge.config.trust import grant, remove_untrusted, trust_of
from nexforge.errors import UserError
from nexforge.wording import t


def save_toggles(places: Places, table: str, values: Mapping[str, object]) -> None:
    """The user's own choice needs no trust, and gives none to the rest of the file."""
    from nexforge.goal.service import Goals  # a chat that switches nothing never loads the goal loop

    if places.local != places.home and not places.project_config.resolve().is_relative_to(places.project):
        raise UserError(t("config.behind_link", path=places.project_config))
    places.make_local()
    with Goals.for_face(places).changing_settings():
        save_values(places.project_config, table, values)
    waiting = remove_untrusted(read_checked(places.project_config, Settings, []), trust_of(places))
    if own := [request for request in waiting if request.name in {f"{table}.{key}" for key in values}]:
        grant(places, own)
