"""The command line's grammar."""

import argparse
from typing import Any, NoReturn

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.display.figures import parse_count, parse_dollars, parse_duration, parse_threshold
from nexforge.guard import HOSTS
from nexforge.version import __version__

SHELLS = ("bash", "zsh", "fish", "powershell")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(
            **options, allow_abbrev=False, add_help=False, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        self.add_argument("-h", "--help", action="help", help=t("flag.help"))

    def error(self, message: str) -> NoReturn:
        raise UserError(t("cli.usage", problem=message, program=self.prog))


class _PrintCompletion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, _: object, shell: object, option: object = None) -> NoReturn:
        import shtab

        whole = _add_chat_flags(_Parser(prog="nf"))
        commands = whole.add_subparsers(dest="command")
        _add_goal_commands(commands.add_parser("goal", help=t("flag.goal")))
        _add_prove_flags(commands.add_parser("prove", help=t("flag.prove")))
        _add_backlog_commands(commands.add_parser("backlog", help=t("flag.backlog")))
        _add_batch_flags(commands.add_parser("batch", help=t("flag.batch")))
        _add_acp_flags(commands.add_parser("acp", help=t("flag.acp")))
        _add_doctor_flags(commands.add_parser("doctor", help=t("flag.doctor")))
        _add_guard_commands(commands.add_parser("guard", help=t("flag.guard")))
        print(shtab.complete(whole, str(shell)))
        parser.exit()


def parse_arguments(words: list[str]) -> argparse.Namespace:
    """`command` is the first word, such as `batch`, or the word after `nf goal`. For chat it is empty."""
    if words[:1] == ["goal"]:
        return _add_goal_commands(_Parser(prog="nf goal", description=t("flag.goal"))).parse_args(words[1:])
    if words[:1] == ["doctor"]:
        parser = _Parser(prog="nf doctor", description=t("flag.doctor"))
        _add_doctor_flags(parser)
        return parser.parse_args(words[1:], argparse.Namespace(command="doctor"))
    if words[:1] == ["guard"]:
        parser = _Parser(prog="nf guard", description=t("flag.guard"))
        _add_guard_commands(parser)
        return parser.parse_args(words[1:], argparse.Namespace(command="guard"))
    if words[:1] == ["batch"]:
        parser = _Parser(prog="nf batch", description=t("flag.batch"))
        _add_batch_flags(parser)
        return parser.parse_args(words[1:], argparse.Namespace(command="batch"))
    if words[:1] == ["backlog"]:
        parser = _Parser(prog="nf backlog", description=t("flag.backlog"))
        _add_backlog_commands(parser)
        return parser.parse_args(words[1:] or ["status"], argparse.Namespace(command="backlog"))
    for name, add_flags in (("prove", _add_prove_flags), ("acp", _add_acp_flags)):
        if words[:1] == [name]:
            parser = _Parser(prog=f"nf {name}", description=t(f"flag.{name}"))
            add_flags(parser)
            if not _is_a_prompt(words, parser):
                return parser.parse_args(words[1:], argparse.Namespace(command=name))
    parser = _Parser(prog="nf", usage=t("flag.nf_usage"), description=t("flag.nf"), epilog=t("flag.nf_more"))
    parser.set_defaults(command="")
    parser.add_argument("words", nargs="*", metavar="PROMPT", help=t("flag.prompt"))
    arguments = _add_chat_flags(parser).parse_intermixed_args(words)
    if arguments.repl and (arguments.words or arguments.print or arguments.json or arguments.login):
        parser.error(t("cli.repl_alone"))
    if arguments.local is not None and (arguments.words or arguments.print or arguments.json or arguments.repl):
        parser.error(t("cli.local_alone"))
    return arguments


def _is_a_prompt(words: list[str], command: argparse.ArgumentParser) -> bool:
    """As in `nf prove that it halts`: some words are not the command's, and every flag is one of chat's."""
    if not command.parse_known_args(words[1:])[1]:
        return False
    left = _add_chat_flags(_Parser()).parse_known_args(words)[1]
    return not any(word.startswith("--") for word in left)


def _add_chat_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("-p", "--print", action="store_true", help=t("flag.print"))
    parser.add_argument("-i", "--repl", action="store_true", help=t("flag.repl"))
    _add_model_flags(parser)
    parser.add_argument("--auto", action="store_true", help=t("flag.auto"))
    parser.add_argument("--resume", action="store_true", help=t("flag.resume_chat"))
    parser.add_argument("--json", action="store_true", help=t("flag.json"))
    parser.add_argument("--config", action="store_true", help=t("flag.config"))
    parser.add_argument("--login", action="store_true", help=t("flag.login"))
    parser.add_argument("--local", nargs="?", const="", metavar="MODEL", help=t("flag.local"))
    parser.add_argument("--trust", action="store_true", help=t("flag.trust"))
    parser.add_argument("--untrust", action="store_true", help=t("flag.untrust"))
    parser.add_argument("-y", "--yes", action="store_true", help=t("flag.yes_trust"))
    parser.add_argument("--completion", action=_PrintCompletion, choices=SHELLS, help=t("flag.completion"))
    parser.add_argument("-V", "--version", action="version", version=f"nexforge {__version__}", help=t("flag.version"))
    return parser


def settings_from(arguments: argparse.Namespace) -> dict[str, Any]:
    given = vars(arguments)
    names = ("model", "director_model", "provider", "thinking")
    models = {name: given[name] for name in names if given.get(name) is not None}
    return {"models": models, "ui": {"mode": "auto"} if given.get("auto") else {}}


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", "--model", metavar="NAME", help=t("flag.model"))
    parser.add_argument("--provider", metavar="NAME", help=t("flag.provider"))
    parser.add_argument("--think", dest="thinking", action="store_const", const=True, help=t("flag.think"))
    parser.add_argument("--no-think", dest="thinking", action="store_const", const=False, help=t("flag.no_think"))


def _add_acp_flags(parser: argparse.ArgumentParser) -> None:
    _add_model_flags(parser)
    parser.add_argument("--director", dest="director_model", metavar="NAME", help=t("flag.director"))
    parser.add_argument("--auto", action="store_true", help=t("flag.auto"))
    parser.add_argument("--login", action="store_true", help=t("flag.login"))


def _add_doctor_flags(parser: argparse.ArgumentParser) -> None:
    _add_model_flags(parser)
    parser.add_argument("--live", action="store_true", help=t("flag.live"))


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help=t("flag.yes_plan"))
    parser.add_argument("--json", action="store_true", help=t("flag.json"))
    _add_model_flags(parser)
    parser.add_argument("--director", dest="director_model", metavar="NAME", help=t("flag.director"))


def _add_check_flags(parser: argparse.ArgumentParser, require_help: str) -> None:
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--check", metavar="CMD", help=t("flag.check"), **repeated)
    parser.add_argument("--require", type=str.lower, choices=("proved", "partly", "guarded"), help=require_help)
    parser.add_argument("--proof-time", type=parse_duration, metavar="10m", help=t("flag.proof_time"))
    parser.add_argument("--allow-failing", metavar="TEST", help=t("flag.allow_failing"), **repeated)
    parser.add_argument("--junit", metavar="FILE", help=t("flag.junit"), **repeated)
    globs = {"dest": "globs", "metavar": "GLOB", **repeated}  # one list, since the later glob wins
    parser.add_argument("--protect", type=lambda glob: (glob, True), help=t("flag.protect"), **globs)
    parser.add_argument("--unprotect", type=lambda glob: (glob, False), help=t("flag.unprotect"), **globs)


def _add_prove_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help=t("flag.base"))
    _add_check_flags(parser, t("flag.require_of_branch"))
    parser.add_argument("--html", metavar="FILE", help=t("flag.html"))
    parser.add_argument("--json", action="store_true", help=t("flag.json"))


def _add_batch_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=t("flag.batch_file"))
    parser.add_argument("-j", "--jobs", type=parse_count, metavar="N", help=t("flag.batch_jobs"))
    parser.add_argument("--scheduler", metavar="ADDRESS", help=t("flag.batch_scheduler"))
    parser.add_argument("--out", metavar="DIR", help=t("flag.batch_out"))
    _add_run_flags(parser)


def _add_backlog_commands(parser: argparse.ArgumentParser) -> None:
    from nexforge.chat.backlog_commands import BACKLOG_COMMANDS, STEPS

    verbs, parsers = parser.add_subparsers(dest="verb", required=True), {}
    parser.set_defaults(name="", json=False)
    for word in BACKLOG_COMMANDS:
        meaning = t(f"command.backlog_{word}")
        parsers[word] = verbs.add_parser(word, help=meaning[:1].lower() + meaning[1:], description=meaning)
    source = parsers["run"].add_mutually_exclusive_group()
    source.add_argument("source", nargs="?", metavar="SOURCE", help=t("flag.backlog_source"))
    source.add_argument("--label", metavar="LABEL", help=t("flag.backlog_label"))
    parsers["run"].add_argument("-j", "--jobs", type=parse_count, metavar="N", help=t("flag.backlog_jobs"))
    _add_check_flags(parsers["run"], t("flag.require"))
    _add_limit_flags(parsers["run"])
    parsers["status"].add_argument("--all", action="store_true", help=t("flag.backlog_all"))
    parsers["status"].add_argument("--json", action="store_true", help=t("flag.json_value"))
    for word in ("answer", "drop"):
        parsers[word].add_argument("name", metavar="NAME", help=t("flag.backlog_name"))
    parsers["answer"].add_argument("message", metavar="TEXT", help=t("flag.message"))
    parsers["answer"].add_argument("--detach", action="store_true", help=t("flag.detach"))
    parsers["answer"].add_argument("--json", action="store_true", help=t("flag.json"))
    parsers["review"].add_argument("--html", default="", metavar="FILE", help=t("flag.html"))
    for word in STEPS:
        parsers[word].add_argument("-y", "--yes", action="store_true", help=t("flag.yes_clean"))


def _add_guard_commands(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    install = verbs.add_parser("install", help=t("flag.guard_install"))
    uninstall = verbs.add_parser("uninstall", help=t("flag.guard_uninstall"))
    for verb in (install, uninstall):
        verb.add_argument("--host", type=str.lower, choices=HOSTS, help=t("flag.guard_host"))
    install.add_argument("--threshold", type=parse_threshold, metavar="N", help=t("flag.guard_threshold"))
    install.add_argument("--force", action="store_true", help=t("flag.guard_force"))
    install.add_argument("--agents-md", action="store_true", help=t("flag.guard_agents"))
    verbs.add_parser("status", help=t("flag.guard_status"))
    # For the help alone: `main` runs these two before any parser is loaded.
    verbs.add_parser("hook", help=t("flag.guard_hook")).add_argument("host", choices=HOSTS)
    verbs.add_parser("statusline", help=t("flag.guard_statusline"))


def _add_goal_commands(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """Those of the table that every face shares, and those that only a shell needs. The flags are all the shell's."""
    from nexforge.chat.goal_commands.table import GOAL_COMMANDS

    commands = parser.add_subparsers(dest="command", required=True)
    parser.set_defaults(argument="", id=None, archive=None, json=False, yes=False, even_if_failing=False, verb=None)
    parser.set_defaults(resolve=False)
    parsers = {"run": commands.add_parser("run", help=t("flag.run"))}
    explanations = {
        "attach": t("flag.argument_attach"),
        "archive clean": t("flag.argument_archive_clean"),
        "diff": t("flag.argument_diff"),
        "review": t("flag.argument_review"),
        "rollback": t("flag.argument_rollback"),
    }
    for entry in GOAL_COMMANDS.values():
        if entry.needs_chat:
            continue
        first_word, _, second_word = entry.word.partition(" ")
        group = parsers[first_word].add_subparsers(dest="verb") if second_word else commands
        meaning = entry.meaning[:1].lower() + entry.meaning[1:]
        command = parsers[entry.word] = group.add_parser(second_word or first_word, help=meaning, description=meaning)
        if entry.argument and entry.word != "continue":
            count = "?" if entry.argument.startswith("[") else None
            explanation = explanations.get(entry.word)
            name = entry.argument.strip("[]")
            command.add_argument("argument", nargs=count, default=argparse.SUPPRESS, metavar=name, help=explanation)
        if entry.asks_first:
            command.add_argument("-y", "--yes", action="store_true", help=t("flag.yes_clean"))
    for word in ("log", "wait", "approve", "say", "verify"):
        parsers[word] = commands.add_parser(word, help=t(f"flag.{word}"))
    _add_flags_that_open_a_goal(parsers["run"], parsers["continue"], parsers["resume"])

    parsers["log"].add_argument("-f", "--follow", action="store_true", help=t("flag.follow"))
    parsers["say"].add_argument("message", metavar="MESSAGE", help=t("flag.message"))
    parsers["verify"].add_argument("archive", nargs="?", metavar="ARCHIVE", help=t("flag.of_archive"))
    for word in ("log", "wait", "verify"):
        parsers[word].add_argument("--json", action="store_true", help=t("flag.json"))
    for word in ("status", "list", "archive"):
        parsers[word].add_argument("--json", action="store_true", help=t("flag.json_value"))
    for word in ("commit", "merge", "pr"):
        parsers[word].add_argument("--even-if-failing", action="store_true", help=t("flag.even_if_failing"))
    parsers["merge"].add_argument("--resolve", action="store_true", help=t("flag.resolve"))
    parsers["review"].add_argument("--html", dest="argument", default="", metavar="FILE", help=t("flag.html"))
    for word in ("diff", "review", "rollback"):
        parsers[word].add_argument("--from", dest="archive", metavar="ARCHIVE", help=t("flag.of_archive"))
    for word, command in parsers.items():
        if word not in ("run", "list", "archive", "archive clean"):
            command.add_argument("--id", metavar="ID", help=t("flag.id"))
    return parser


def _add_flags_that_open_a_goal(
    run: argparse.ArgumentParser, follow_up: argparse.ArgumentParser, resume: argparse.ArgumentParser
) -> None:
    for command in (run, follow_up):
        command.add_argument("text", nargs="?", default="", metavar="TEXT", help=t("flag.text"))
        command.add_argument("--file", metavar="F", help=t("flag.file"))
        command.add_argument("--worktree", action=argparse.BooleanOptionalAction, help=t("flag.worktree"))

    resume.add_argument("message", nargs="?", default="", metavar="MESSAGE", help=t("flag.message"))
    resume.add_argument("--from", dest="archive", metavar="ARCHIVE", help=t("flag.from"))
    resume.add_argument("--uncheck", action="append", default=[], metavar="N", help=t("flag.uncheck"))

    for command in (run, follow_up, resume):
        _add_check_flags(command, t("flag.require"))
        command.add_argument(
            "--waive", type=parse_count, action="append", default=[], metavar="N", help=t("flag.waive")
        )
        command.add_argument("--holdout", metavar="DIR", help=t("flag.holdout"))
        for kind in ("minimize", "maximize", "faster"):
            command.add_argument(f"--{kind}", metavar="CMD", help=t(f"flag.{kind}"))
        command.add_argument("--target", metavar="N", help=t("flag.target"))
        _add_limit_flags(command)


def _add_limit_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--budget", type=parse_dollars, metavar="USD", help=t("flag.budget"))
    command.add_argument("--time-limit", type=parse_duration, metavar="8h", help=t("flag.time_limit"))
    command.add_argument("--off-peak", action=argparse.BooleanOptionalAction, help=t("flag.off_peak"))
    command.add_argument("--developer", metavar="PRESET|COMMAND", help=t("flag.developer"))
    command.add_argument("--max-rounds", type=parse_count, metavar="N", help=t("flag.max_rounds"))
    command.add_argument("--setup", metavar="CMD", help=t("flag.setup"))
    command.add_argument("--detach", action="store_true", help=t("flag.detach"))
    _add_run_flags(command)
