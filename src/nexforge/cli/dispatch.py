"""From the arguments to the part that acts. Each is imported when it is used, so a one-shot never pays for the app."""

import argparse
import contextlib
import io
import os
import re
import sys
import threading

from msgspec.structs import replace

from nexforge.base.errors import DownloadWanted, UserError
from nexforge.base.wording import t
from nexforge.cli.arguments import parse_arguments, settings_from
from nexforge.cli.console import STDOUT, is_terminal, stdout_errors, tell, write
from nexforge.config.keys import Keys
from nexforge.config.loading import Config, choose_language, load_config
from nexforge.config.places import Places

FAILED = 1
USAGE_ERROR = 2
INTERRUPTED = 130

_GOAL_COMMANDS_WITH_SETTINGS = ("run", "continue", "resume", "verify")


def run(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    threading.excepthook = lambda failure: _tell_failure(failure.exc_value or failure.exc_type())
    try:
        choose_language()
        code = _dispatch(words)
    except SystemExit as ending:  # from argparse
        code = int(ending.code or 0)
    except KeyboardInterrupt:
        code = INTERRUPTED
    except Exception as error:
        _tell_failure(error)
        code = USAGE_ERROR if isinstance(error, UserError | OSError) else FAILED
    write(STDOUT, "")  # argparse leaves its text in the buffer
    if stdout_errors:
        tell(f"nf: {t('cli.output_lost', error=stdout_errors[0].strerror)}")
        return code or USAGE_ERROR
    return code


def _tell_failure(error: BaseException) -> None:
    from nexforge.system.log import explain

    tell(f"nf: {explain(error, None, _keys_to_mask())}")


def _keys_to_mask() -> Keys:
    """As many as can still be found, since the settings may be what failed."""
    with contextlib.suppress(Exception):
        return load_config(Places.here()).keys
    with contextlib.suppress(Exception):
        return Keys.to_mask(Places.here())
    return Keys.of_environment()


def _refuse_undecodable(words: list[str], arguments: argparse.Namespace) -> None:
    """The name of a file to read may be any bytes. Other text would reach a model or a shell garbled."""
    file = os.fspath(getattr(arguments, "file", None) or "")
    for word in words:
        if re.search("[\udc80-\udcff]", word.removesuffix(file)):
            shown = os.fsencode(word[:60]).decode(errors="backslashreplace")
            raise UserError(t("cli.not_utf8", text=shown, encoding=sys.getfilesystemencoding().upper()))


def _start_log(config: Config, words: list[str]) -> None:
    import logging

    from nexforge.system import log

    def without_traceback(record: logging.LogRecord) -> bool:
        """Of a callback or a task that nobody awaits."""
        error = record.exc_info[1] if record.exc_info else None
        if error:
            _tell_failure(error)
        return not error

    logging.getLogger("asyncio").addFilter(without_traceback)
    if log.is_debugging():
        log.append(log.log_file(config.places), config.keys, f"started in {config.places.project}", " ".join(words))
        tell(f"nf: {t('log.debugging', path=log.log_file(config.places))}")


def _dispatch(words: list[str]) -> int:
    arguments = parse_arguments(words)
    _refuse_undecodable(words, arguments)
    sys.stdout = sys.stderr
    if arguments.command == "acp" and not arguments.login:  # its projects are named by the editor
        from nexforge.cli.acp import run_acp

        return run_acp(settings_from(arguments))
    places, recovered = Places.here(), []
    if places.has_open_goal:  # before the project's settings are read, which may be forged
        from nexforge.goal.service import Goals

        recovered = Goals.for_face(places).recover()
    if arguments.command or not _opens_app(arguments):
        for told in recovered:
            tell(f"nf: {told}")
    if words[:1] == ["goal"] and arguments.command not in _GOAL_COMMANDS_WITH_SETTINGS:
        from nexforge.cli.goal_admin import administer

        return administer(arguments)

    if arguments.command == "backlog" and arguments.verb != "run":
        from nexforge.cli.backlog import administer_backlog

        return administer_backlog(places, arguments)
    if arguments.command == "guard":
        from nexforge.cli.guard import run_guard

        return run_guard(places, arguments)
    if arguments.command == "doctor":
        from nexforge.cli.doctor import doctor

        return doctor(lambda: load_config(places, settings_from(arguments)), arguments.live)
    if not arguments.command and (arguments.trust or arguments.untrust):
        from nexforge.cli.settings import trust, untrust

        return untrust(places) if arguments.untrust else trust(load_config(places), arguments.yes)

    config = load_config(places, settings_from(arguments))
    _start_log(config, words)
    if arguments.command == "acp":
        return _open_app(config, login=True, ends_after_login=True)
    if not arguments.command and arguments.local is not None:
        from nexforge.cli.local import set_up_local

        return set_up_local(config, arguments.local.strip(), arguments.yes)
    if not arguments.command and arguments.repl:
        from nexforge.cli.repl import run_repl

        return run_repl(config)
    if not arguments.command and _opens_app(arguments):
        return _open_app(replace(config, warnings=(*recovered, *config.warnings)), arguments.login)

    if arguments.command == "prove":
        from nexforge.cli.prove import prove

        return prove(config, arguments)

    from nexforge.system.connection import read_certificates_in_thread

    models = config.settings.models
    read_certificates_in_thread(models.base_url or config.providers[models.provider].base_url)
    if arguments.command == "batch":
        from nexforge.cli.batch import run_batch

        return run_batch(config, arguments)
    for warning in config.notices():
        tell(f"nf: {warning}")
    if arguments.command == "backlog":
        from nexforge.cli.backlog import run_backlog

        return run_backlog(config, arguments)
    if arguments.command == "verify":
        from nexforge.cli.goal_admin import verify

        return verify(config, arguments)
    if arguments.command:
        from nexforge.cli.goal import run_goal

        return run_goal(config, arguments)
    if arguments.config:
        from nexforge.cli.settings import show_config

        return show_config(config)
    from nexforge.cli.one_shot import one_shot

    return one_shot(config, " ".join(arguments.words), arguments.json, arguments.resume)


def _open_app(config: Config, login: bool, ends_after_login: bool = False) -> int:
    if not (is_terminal(sys.stdin) and is_terminal(STDOUT)):
        raise UserError(t("cli.needs_terminal"))
    # The Kitty keyboard protocol loses or doubles input-method text in several terminals.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    os.environ.setdefault("TEXTUAL_FPS", "250")  # a key waits for the next frame. None is drawn without a change
    from nexforge.tui.app import run_app

    try:
        return run_app(config, login, ends_after_login)
    except DownloadWanted:
        from nexforge.cli.local import set_up_local

        if (code := set_up_local(config, "", yes=False)) or ends_after_login:
            return code
        flags = {**config.flags, "models": {}}  # they named another model
        return run_app(load_config(config.places, flags), login=False)


def _opens_app(arguments: argparse.Namespace) -> bool:
    other_wish = any(vars(arguments)[name] for name in ("words", "print", "json", "config", "repl", "trust", "untrust"))
    return arguments.local is None and bool(arguments.login or (is_terminal(sys.stdin) and not other_wish))
