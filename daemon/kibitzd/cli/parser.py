"""Builds the parser of the command line from each command's module in `arguments/`."""

from argparse import Action, ArgumentParser, HelpFormatter
from importlib import import_module

from kibitzd import __version__
from kibitzd.cli.arguments import shared
from kibitzd.config import Settings

# In the order of `--help`. Each has a module of its name in `arguments/` and in `commands/`.
COMMANDS = (
    "demo",
    "watch",
    "replay",
    "predict",
    "events",
    "links",
    "scoreboard",
    "process",
    "doctor",
    "repair",
    "enroll",
    "profiles",
    "identify",
    "review",
    "export",
    "erase",
    "train",
    "retrain",
    "refit",
    "eval",
)
_MODULE_NAMES = {"eval": "evaluate"}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("kibitzd", description="Predicts what people will play in live chess.")
    parser.add_argument("--version", action="version", version=f"kibitzd {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = _MODULE_NAMES.get(name, name)
        arguments = import_module(f"kibitzd.cli.arguments.{module}")
        command = subparsers.add_parser(
            name,
            help=arguments.SUMMARY,
            description=arguments.SUMMARY,
            formatter_class=_HelpWithDefaults,
            allow_abbrev=False,
        )
        command.set_defaults(module=module, parser=command)
        arguments.add_arguments(command)
        shared.add_general(command)
    return parser


class _HelpWithDefaults(HelpFormatter):
    """Shows a flag's own default, or else that of the setting which it overrides."""

    def _get_help_string(self, action: Action) -> str | None:
        default = action.default or getattr(Settings(), action.dest, None)
        if action.nargs == 0 or not default or default is True:
            return action.help
        return f"{action.help} (default: {str(default).replace('%', '%%')})"
