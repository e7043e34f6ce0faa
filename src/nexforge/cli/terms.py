"""The terms that a command's flags give. Apart from the grammar, which every start loads."""

import argparse

from nexforge.commands import Terms


def terms_from(arguments: argparse.Namespace, text: str = "") -> Terms:
    given = vars(arguments)
    terms = {name: given[name] for name in Terms.__struct_fields__ if name in given and name != "text"}
    return Terms(text=text, checks=arguments.check, ordered_globs=arguments.globs, budget_usd=arguments.budget, **terms)
