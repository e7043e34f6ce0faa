"""Runs git with the repository's hooks. One whose script sandboxed work has edited runs inside the sandbox."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.events import Emit, Notice
from nexforge.system.git import complaint_of, git, try_git
from nexforge.system.git_files import git_settings_as_variables
from nexforge.system.hook_scripts import HookScripts, command_of_git_hook, edited_scripts
from nexforge.system.sandbox import Sandbox

_ONLY_FORWARD = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
# As an alias it runs where git would run it. `git hook run` needs git 2.36. Git, too, ignores the hook's exit code.
_POST_MERGE = '!hook="$(git rev-parse --git-path hooks)/post-merge"; test -x "$hook" && "$hook" 0; true'


def git_with_hooks(config: Config, emit: Emit, *arguments: str, variables: Mapping[str, str] | None = None) -> None:
    """In the checkout. Git itself stays outside the sandbox, since it may sign or push. Blocking."""
    with variables_for_hooks(config, emit, arguments[0]) as for_hooks:
        _run(config, arguments, dict(variables or {}) | for_hooks)


@contextlib.contextmanager
def variables_for_hooks(config: Config, emit: Emit, command: str) -> Iterator[dict[str, str]]:
    """What a run of `git COMMAND` in the checkout must be given. Blocking."""
    with _settings_for_hooks(config, emit, command, _hooks_in(config.places.of_checkout)) as settings:
        yield git_settings_as_variables(settings)


def fast_forward(config: Config, emit: Emit, commit: str) -> None:
    """The hook runs apart from the merge, since only afterwards is it known what its scripts hold. Blocking."""
    places = config.places.of_checkout
    with HookScripts(_sandbox_of(config), config.settings).watching_merge():
        _run(config, ("merge", *_ONLY_FORWARD, commit), {}, with_hooks=False)
    hooks = [hook for hook in _hooks_in(places) if hook.name == "post-merge"]
    if hooks:
        with _settings_for_hooks(config, emit, "merge", hooks) as settings:
            _run(config, ("post-merge",), git_settings_as_variables(settings | {"alias.post-merge": _POST_MERGE}))


def _run(config: Config, arguments: Sequence[str], variables: Mapping[str, str], with_hooks: bool = True) -> None:
    done = try_git(config.places.of_checkout.project, *arguments, variables=variables, hooks=with_hooks)
    if done.returncode:
        raise UserError(f"git {arguments[0]}: {config.keys.mask(complaint_of(done))}", "git")


def _hooks_in(places: Places) -> list[Path]:
    named = git(places.project, "rev-parse", "--git-path", "hooks", hooks=True)
    folder = (places.project / os.fsdecode(named).rstrip("\r\n")).resolve()
    return [file for file in folder.glob("*") if not file.suffix and os.access(file, os.X_OK) and file.is_file()]


@contextlib.contextmanager
def _settings_for_hooks(config: Config, emit: Emit, command: str, hooks: list[Path]) -> Iterator[dict[str, str]]:
    """If a script was edited, they lead git to stand-ins, and those of its hooks start the sandbox."""
    places = config.places.of_checkout
    edited = {}
    for hook in hooks:
        if names := edited_scripts(places, command_of_git_hook(hook)):
            edited[hook] = names
    if not edited:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="nf-", dir=places.make_private()) as stand_ins:
        for hook in hooks:
            words = _sandboxed(config, hook) if hook in edited else [str(hook)]
            Path(stand_ins, hook.name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
            Path(stand_ins, hook.name).chmod(0o700)
        scripts = sorted({name for names in edited.values() for name in names})
        emit(Notice(t("hooks.edited", command=f"git {command}", names=listed(scripts, 5)), "warning"))
        yield {"core.hooksPath": stand_ins}


def _sandbox_of(config: Config) -> Sandbox:
    return Sandbox.of(config.places.of_checkout, config.settings.goal, active=True)


def _sandboxed(config: Config, hook: Path) -> list[str]:
    withheld = sorted(os.environ.keys() - config.keys.environment().keys())
    return ["env", *(word for name in withheld for word in ("-u", name)), *_sandbox_of(config).around([str(hook)])]
