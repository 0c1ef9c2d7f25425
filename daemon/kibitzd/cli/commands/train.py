from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import structlog
import torch
from msgspec.structs import replace

from kibitzd.cli.brilliance_examples import open_labels
from kibitzd.cli.resources import games_from, model_spec, open_model, open_searches
from kibitzd.config import Settings
from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Turn
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.io.weights_file import write_weights
from kibitzd_models.predictors.blend import CONTEXTS, Blend
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import choose_device, cores
from kibitzd_models.predictors.registry import (
    heads_path,
    load_model,
    reference_model,
    store_blend_weights,
    store_heads,
)
from kibitzd_models.predictors.scorer.network import Shape
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_pipelines.datasets.splits import HoldOut, is_for_training
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.storage import archive
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.corpus_cache import CorpusCache
from kibitzd_pipelines.training.fit_blend import fit_blend
from kibitzd_pipelines.training.fit_heads import fit_calibration, fit_refiner
from kibitzd_pipelines.training.loop import Recipe, train
from kibitzd_pipelines.training.sampling import draw_turns
from kibitzd_pipelines.training.trainable import Trainable, TrainableOtter, TrainableScorer

log = structlog.get_logger()
_POSITIONS = 12_000_000
_BATCH = {"bundled": 1024, "otter": 256}
_CLASSICAL_STRIDE = 5  # Odd, so that both colours are searched.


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
    classical = _classical_turns(arguments.classical, held, settings)
    with ExitStack() as stack:
        searches = open_searches(settings, stack)
        if arguments.refiner_only:
            bundle, checkpoint = open_model(settings), None
            blend = bundle.predictor if isinstance(bundle.predictor, Blend) else None
            if not (searches or classical or blend):
                raise InputError("a refiner cannot be fitted without Stockfish")
            corpus = _corpus(arguments.files, settings, held, checkpoint)
            if blend:
                _fit_blend(blend, corpus, arguments, settings)
                if not (searches or classical):
                    return 0
                bundle = open_model(settings)
            out = heads_path(settings.heads_folder, bundle)
        else:
            out = arguments.out or Path(f"{settings.model}.safetensors")
            checkpoint = out.with_name(out.name + ".checkpoint")
            corpus = _corpus(arguments.files, settings, held, checkpoint)
            _train_network(arguments, settings, corpus, out, checkpoint)
            bundle = load_model(str(out), settings.device)
        count = min(arguments.refiner_positions, corpus.positions)
        turns = corpus.turns(draw_turns(corpus, count, Recipe.balance, arguments.seed + 1))
        if (
            isinstance(scorer := bundle.predictor, Scorer)
            and bundle.about.get("corpus") == corpus.about
        ):
            # Or the book would give these moves away, and be trusted too much.
            scorer.book = scorer.book.without(turns)
        _fit(bundle, turns, classical, searches)
        if arguments.refiner_only and Path(settings.model).is_file():
            out = Path(settings.model)
        store_heads(out, bundle.heads)
    # Not before now: a run that is stopped while it fits the refiner need not train again.
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    log.info("written", file=str(out), model=bundle.name)
    return 0


def _fit_blend(blend: Blend, corpus: Corpus, arguments: Namespace, settings: Settings) -> None:
    count = min(arguments.refiner_positions, corpus.positions)
    turns = corpus.turns(draw_turns(corpus, count, Recipe.balance, arguments.seed))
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
    trainable: Trainable = (
        TrainableOtter() if settings.model == "otter" else TrainableScorer(Shape(), corpus.book())
    )
    positions = arguments.positions or min(_POSITIONS, 2 * corpus.positions)
    recipe = Recipe(positions, arguments.batch or _BATCH[settings.model], seed=arguments.seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    log.info(
        "training; if it is stopped, the same command resumes",
        games=len(corpus.games),
        **asdict(recipe),
    )
    train(trainable, corpus, recipe, checkpoint, device, threads)
    arrays, about = trainable.weights()
    about |= {"recipe": asdict(recipe), "corpus": corpus.about}
    write_weights(out, arrays, about)


def _fit(
    bundle: ModelBundle, turns: list[Turn], classical: list[Turn], searches: SearchCache | None
) -> None:
    heads = bundle.heads
    if classical:
        heads.calibration = fit_calibration(bundle, classical)
    if searches:
        heads.refiner = fit_refiner(bundle, turns, searches)
    if searches and classical:
        some = classical[::_CLASSICAL_STRIDE]
        heads.classical_refiner = fit_refiner(bundle, some, searches, heads.refiner)


def _classical_turns(paths: list[Path], held: HoldOut, settings: Settings) -> list[Turn]:
    games = held.without(read_games(find_files(paths), settings.conventions))
    turns = [Turn(game, plies) for game in games for plies in range(len(game.moves))]
    turns = [turn for turn in turns if turn.classical]
    if paths and not turns:
        raise InputError("the --classical files hold no slow games played over the board")
    return turns


def _corpus(
    paths: list[Path], settings: Settings, held: HoldOut, checkpoint: Path | None
) -> Corpus:
    """Of the files, or of the archive's training split."""
    games = held.without(games_from(paths, settings))
    files = find_files(paths) or settings.folder.glob(f"{archive.FILE_NAME}*")
    stamps = [
        (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns)
        for f in files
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
