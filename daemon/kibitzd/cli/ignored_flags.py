"""Finds the flags on a command line that will have no effect, so that the user can be told."""

from argparse import SUPPRESS, ArgumentParser, Namespace, _StoreAction
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

_SCORING_MOVES = "--plots --ablation --chess2vec --predictions --effort"
_SAMPLING = "--sample --helped --other-engine --leave-out"
_TRAINING_NETWORK = "--positions --batch --threads --from --curve"
# Each key makes the flags in its value pointless. A key may begin with the command's name.
_OVERRIDDEN = {
    "--no-engine": "--engines --effort",
    "--no-web": "--listen --delay",
    "--no-fair-play": "--alert-budget --roster-size",
    "replay --speed max": "--boards",
    "eval --brilliance": f"{_SCORING_MOVES} {_SAMPLING} --labels --assistance --roster",
    "eval --labels": f"{_SCORING_MOVES} {_SAMPLING} --assistance --roster --model --device",
    "eval --assistance": f"{_SCORING_MOVES} --roster --model --device",
    "eval --roster": f"{_SCORING_MOVES} --model --device",
    "eval --predictions": "--ablation --chess2vec",
    "eval with --predictions alone": "--device --engine --engines --effort",
    "eval with several models": "--ablation --chess2vec",
    "train --brilliance": f"{_TRAINING_NETWORK} --seed --refiner-only --refiner-positions "
    "--refiner-games --classical --model --device",
    "train --refiner-only": _TRAINING_NETWORK,
    "scoreboard --plot": "--json --window --rank",
    "retrain --back": "--positions --device",
}
# Each key does nothing without the flag in its value.
_DEPENDENT = {
    "export --model": "--freeze",
    "enroll --device": "--fine-tune",
    "refit --sample": "--assistance",
    "refit --leave-out": "--assistance",
    **{f"eval {flag}": "--assistance" for flag in _SAMPLING.split()},
}
# These are in `--help` because every command has them.
_UNUSED = {"demo --data-dir"}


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
    if "--predictions" in given and "--model" not in given:
        causes.append("with --predictions alone")
    overridden = {
        flag: cause.removeprefix("with ")
        for cause in causes
        for key in (cause, f"{command} {cause}")
        for flag in _OVERRIDDEN.get(key, "").split()
    }
    for flag, count in given.items():
        needed = _DEPENDENT.get(f"{command} {flag}")
        if actions[flag].help == SUPPRESS or f"{command} {flag}" in _UNUSED:
            yield flag, f"`kibitzd {command}` does not use it"
        elif flag in overridden:
            yield flag, f"it does nothing with {overridden[flag]}"
        elif needed and needed not in given:
            yield flag, f"it does nothing without {needed}"
        elif count > 1 and isinstance(actions[flag], _StoreAction):
            yield flag, "it is given more than once, and only the last counts"
        elif flag == "--model" and several_models and "--brilliance" in given:
            yield flag, "--brilliance measures only the last model"
