from argparse import Namespace

import msgspec
import torch

from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.fair_play.evidence import games_by_player
from kibitzd_pipelines.fair_play.names import warn_of_other_spellings
from kibitzd_pipelines.fair_play.stored_games import Identification, identify
from kibitzd_pipelines.progress import in_parallel

_SHOWN = 3


def run(arguments: Namespace, settings: Settings) -> int:
    names, files = chosen_names(arguments.player, settings.players), find_files(arguments.files)
    reference = reference_model()
    if not (profile_index := load_profile_index(ProfileStore(settings.profiles), reference)):
        raise InputError(f"there are no profiles in {settings.folder}; run `kibitzd enroll` first")
    games = warn_of_other_spellings(read_games(files, settings.conventions), names.values())
    player_games = games_by_player(games, names.keys())

    def one(key: str) -> Identification:
        return identify(
            names[key], player_games.get(key, [])[: arguments.games], profile_index, reference
        )

    torch.set_num_threads(1)
    for found in in_parallel(one, names, cores(), "identifying", "players"):
        ranks = ", ".join(f"{c.player} {c.score:+.1f}" for c in found.candidates[:_SHOWN])
        text = f"{found.player}, {found.games} games: {found.verdict}" + f" ({ranks})" * bool(ranks)
        print(
            msgspec.json.encode(found).decode() if arguments.json else printable(text), flush=True
        )
    return 0
