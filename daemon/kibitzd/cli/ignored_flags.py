"""Finds the flags on a command line that will have no effect, so that the user can be told."""

from argparse import SUPPRESS, ArgumentParser, Namespace, _StoreAction
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

# Each key makes the flags in its value pointless. A key may begin with the command's name.
_OVERRIDDEN = {
    "--no-engine": "--engines --effort",
    "--no-web": "--listen --delay",
    "--no-fair-play": "--alert-budget --roster-size",
    "replay --speed max": "--boards",
    "eval --brilliance": "--roster --plots --ablation --chess2vec --predictions",
    "eval --roster": "--plots --ablation --chess2vec --predictions --model --device",
    "eval --assistance": "--roster --plots --ablation --chess2vec --predictions --model --effort",
    "eval --labels": "--assistance --sample --helped --other-engine --leave-out --roster --plots "
    "--ablation --chess2vec --predictions --model --effort",
    "eval --predictions": "--ablation --chess2vec",
    "eval with several models": "--ablation --chess2vec",
    "train --brilliance": "--positions --batch --threads --refiner-only --refiner-positions "
    "--classical --model",
    "train --refiner-only": "--positions --batch --threads",
    "scoreboard --plot": "--json --window --rank",
    "retrain --back": "--positions --device",
}
# Each key does nothing without the flag in its value.
_DEPENDENT = {"export --model": "--freeze", "enroll --device": "--fine-tune"}


def ignored_flags(argv: Sequence[str], arguments: Namespace) -> Iterator[tuple[str, str]]:
    """Yields each such flag with the reason. The command line has been parsed without error."""
    parser: ArgumentParser = arguments.parser
    command, actions = parser.prog.split()[-1], parser._option_string_actions
    words = (word.partition("=")[0] for word in takewhile("--".__ne__, argv))
    given = Counter(word for word in words if word in actions)
    several_models = len(getattr(arguments, "models", ())) > 1

    causes = [*given, *["with several models"] * several_models]
    if "--boards" in given and arguments.speed is None:
        causes.append("--speed max")
    overridden = {
        flag: cause.removeprefix("with ")
        for cause in causes
        for key in (cause, f"{command} {cause}")
        for flag in _OVERRIDDEN.get(key, "").split()
    }
    for flag, count in given.items():
        needed = _DEPENDENT.get(f"{command} {flag}")
        if actions[flag].help == SUPPRESS:
            yield flag, f"`kibitzd {command}` does not use it"
        elif flag in overridden:
            yield flag, f"it does nothing with {overridden[flag]}"
        elif needed and needed not in given:
            yield flag, f"it does nothing without {needed}"
        elif count > 1 and isinstance(actions[flag], _StoreAction):
            yield flag, "it is given more than once, and only the last counts"
        elif flag == "--model" and several_models and "--brilliance" in given:
            yield flag, "--brilliance measures only the last model"
