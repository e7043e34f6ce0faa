"""The `nf` command. A hook must load next to nothing, so it is told apart before anything is imported."""

import sys


def main() -> None:
    words = sys.argv[1:]
    if None in (sys.stdin, sys.stdout, sys.stderr):
        from nexforge.cli.closed_streams import replace_closed_streams

        replace_closed_streams()
    if words[:2] in (["guard", "hook"], ["guard", "statusline"]) and not {"-h", "--help"} & set(words):
        from nexforge.cli.hook import run_hook

        run_hook(words[1:])
    from nexforge.base.quick_start import start_quickly

    start_quickly()
    from nexforge.cli.dispatch import run

    sys.exit(run(words))
