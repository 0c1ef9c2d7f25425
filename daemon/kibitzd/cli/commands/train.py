from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path

import structlog
import torch
from msgspec.structs import replace

from kibitzd.cli.brilliance_resources import open_labels
from kibitzd.cli.resources import games_from, model_spec, open_model, open_searches, refiners_file
from kibitzd.config import Settings
from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Turn
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.io.weights_file import write_weights
from kibitzd_models.predictors.blend import CONTEXTS, Blend
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import choose_device, cores
from kibitzd_models.predictors.registry import (
    load_model,
    reference_model,
    store_blend_weights,
    store_heads,
)
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_pipelines.datasets.splits import HoldOut, is_for_training
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.storage import archive
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.corpus_cache import CorpusCache
from kibitzd_pipelines.training.fit_blend import fit_blend
from kibitzd_pipelines.training.learning_curve import LearningCurve
from kibitzd_pipelines.training.loop import Recipe, train
from kibitzd_pipelines.training.refiners.fit import fit_refiners
from kibitzd_pipelines.training.refiners.sampling import sample_turns
from kibitzd_pipelines.training.sampling import draw_turns
from kibitzd_pipelines.training.trainable import Trainable, TrainableOtter, TrainableScorer

log = structlog.get_logger()
_POSITIONS = 60_000_000
_LONG_RUN_POSITIONS, _LONG_RUN_BATCH = 20_000_000, 4096
_BATCH = {"bundled": 1024, "otter": 256}
_CLASSICAL_ONE_IN = 3  # --classical adds this share to the refiner's positions.


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.brilliance:
        return _train_classifier(arguments, settings)
    if settings.model == "auto":
        settings = replace(
            settings, model=model_spec(settings) if arguments.refiner_only else "bundled"
        )
    held = HoldOut.load(settings.folder)
    if not arguments.refiner_only and settings.model not in _BATCH:
        raise InputError(
            "only `bundled` and `otter` can be trained; "
            f"add --refiner-only to fit a refiner to {settings.model}"
        )
    if arguments.refiner_only and arguments.out:
        raise InputError("--refiner-only takes no --out: it writes where --model will find it")
    own_games = _games(arguments.refiner_games, held, settings)
    classical = _classical_turns(arguments, held, settings)
    with ExitStack() as stack:
        searches, corpus, checkpoint = open_searches(settings, stack), None, None
        if arguments.refiner_only:
            bundle = open_model(settings)
            if not (searches or isinstance(bundle.predictor, Blend)):
                raise InputError("a refiner cannot be fitted without Stockfish")
            if not own_games:
                corpus = _corpus(arguments, settings, held, own_games, checkpoint)
        else:
            out = arguments.out or Path(f"{settings.model}.safetensors")
            checkpoint = out.with_name(out.name + ".checkpoint")
            corpus = _corpus(arguments, settings, held, own_games, checkpoint)
            _train_network(arguments, settings, corpus, out, checkpoint)
            bundle = load_model(str(out), settings.device)
        if own_games or corpus is None:
            turns = sample_turns(own_games, arguments.refiner_positions)
        else:
            turns = _turns_of_corpus(corpus, bundle, arguments)
        if isinstance(bundle.predictor, Blend):
            _fit_blend(bundle.predictor, turns, settings)
            if not searches:
                return 0
            bundle = open_model(settings)
        if searches:
            bundle.heads = fit_refiners(bundle, _shuffled_in(classical, turns), searches)
        if arguments.refiner_only:
            out = refiners_file(settings, bundle)
        store_heads(out, bundle.heads)
    # Not before now: a run that is stopped while it fits the refiner need not train again.
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    log.info("written", file=str(out), model=bundle.name)
    return 0


def _fit_blend(blend: Blend, turns: list[Turn], settings: Settings) -> None:
    weights = fit_blend(blend, turns)
    for context, column in zip(CONTEXTS, weights.T.tolist(), strict=True):
        log.info("blend weights", turns=context, weights=[round(weight, 2) for weight in column])
    log.info("written", file=str(store_blend_weights(settings.heads_folder, blend, weights)))


def _train_classifier(arguments: Namespace, settings: Settings) -> int:
    from kibitzd_pipelines.training.brilliance.fit_classifier import (
        fit_classifier,  # slow to import
    )

    if arguments.files:
        raise InputError("--brilliance learns from its labels alone, and takes no games")
    with ExitStack() as stack:
        labels, searches = open_labels(arguments.brilliance, settings, stack)
        classifier = fit_classifier(labels, reference_model(), [searches])
    out = arguments.out or settings.heads_folder / CLASSIFIER_FILE
    classifier.write(out)
    threshold = classifier.thresholds[searches.engine_name].sacrifice
    log.info("written", file=str(out), engine=searches.engine_name, threshold=round(threshold, 3))
    return 0


def _train_network(
    arguments: Namespace, settings: Settings, corpus: Corpus, out: Path, checkpoint: Path
) -> None:
    device, threads = choose_device(settings.device), arguments.threads or cores()
    torch.set_num_threads(threads)
    torch.manual_seed(arguments.seed)
    earlier = _earlier_model(arguments.start, settings)
    trainable: Trainable = (
        TrainableOtter()
        if settings.model == "otter"
        else TrainableScorer(
            ScorerWeights(earlier.scorer.network if earlier else MoveScorer(Shape()), corpus.book())
        )
    )
    positions = arguments.positions or min(_POSITIONS, 2 * corpus.positions)
    long_run = positions >= _LONG_RUN_POSITIONS and settings.model == "bundled"
    batch = _LONG_RUN_BATCH if long_run else _BATCH[settings.model]
    recipe = Recipe(positions, arguments.batch or batch, seed=arguments.seed)
    curve_games = read_games(find_files(arguments.curve), settings.conventions)
    curve = LearningCurve(curve_games) if arguments.curve else None
    out.parent.mkdir(parents=True, exist_ok=True)
    log.info(
        "training; if it is stopped, the same command resumes",
        games=len(corpus.games),
        **asdict(recipe),
    )
    points = train(trainable, corpus, recipe, checkpoint, device, threads, curve)
    before = earlier.about if earlier else {}
    seen = before.get("positions_seen", 0)
    arrays, about = trainable.weights()
    about |= {
        "recipe": asdict(recipe),
        "corpus": corpus.about,
        "positions_seen": seen + recipe.steps * recipe.batch,
        "curve": [*before.get("curve", []), *((seen + count, loss) for count, loss in points)],
    }
    if earlier and (earlier.cut_off or "") > (corpus.cut_off or ""):
        about["corpus"]["cut_off"] = earlier.cut_off
    write_weights(out, arrays, about)


def _earlier_model(spec: str | None, settings: Settings) -> ModelBundle | None:
    if spec is None:
        return None
    model = load_model(spec, "cpu")
    if settings.model != "bundled" or model.kind != "scorer" or model.scorer.network.shape.version1:
        raise InputError(
            "--from takes `bundled`, or a network of that kind that was trained by kibitzd "
            "0.2.0 or later; leave it out to start afresh"
        )
    return model


def _games(paths: list[Path], held: HoldOut, settings: Settings) -> list[Game]:
    games = list(held.without(read_games(find_files(paths), settings.conventions)))
    if paths and not games:
        raise InputError(f"there is no game to learn from in {', '.join(map(str, paths))}")
    return games


def _classical_turns(arguments: Namespace, held: HoldOut, settings: Settings) -> list[Turn]:
    games = [g for g in _games(arguments.classical, held, settings) if Turn(g, 0).classical]
    if arguments.classical and not games:
        raise InputError("the --classical files hold no slow games played over the board")
    return sample_turns(games, arguments.refiner_positions // _CLASSICAL_ONE_IN)


def _turns_of_corpus(corpus: Corpus, bundle: ModelBundle, arguments: Namespace) -> list[Turn]:
    count = min(arguments.refiner_positions, corpus.positions)
    turns = corpus.turns(draw_turns(corpus, count, Recipe.balance, arguments.seed + 1))
    if (
        isinstance(scorer := bundle.predictor, Scorer)
        and bundle.about.get("corpus") == corpus.about
    ):
        # Or the book would give these moves away, and be trusted too much.
        scorer.book = scorer.book.without(turns)
    return turns


def _shuffled_in(extra: list[Turn], turns: list[Turn]) -> list[Turn]:
    """Spreads the extra turns evenly among the others, keeping the order of both."""
    places = [index / len(some) for some in (turns, extra) for index in range(len(some))]
    return [turn for _, turn in sorted(zip(places, turns + extra, strict=True), key=itemgetter(0))]


def _corpus(
    arguments: Namespace,
    settings: Settings,
    held: HoldOut,
    refiner_games: list[Game],
    checkpoint: Path | None,
) -> Corpus:
    """Of the files, or of the archive's training split, without the refiner's own games."""
    paths, left_out = arguments.files, {game.moves for game in refiner_games}
    games = (g for g in held.without(games_from(paths, settings)) if g.moves not in left_out)
    files = find_files(paths) or settings.folder.glob(f"{archive.FILE_NAME}*")
    stamps = [
        (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns)
        for f in (*files, *find_files(arguments.refiner_games))
        if f.suffix != ".sqlite-shm"
    ]

    def read() -> Iterator[Game]:
        with progress("reading", None, "games") as bar:
            for game in games:
                bar.update()
                if paths or is_for_training(game):
                    yield game

    source = [str(path.resolve()) for path in paths or [settings.folder]]
    cache = CorpusCache(settings.cache / "corpora", source, held.version)
    return cache.open(stamps, read, checkpoint)
