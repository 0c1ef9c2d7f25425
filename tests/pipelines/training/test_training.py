import json
import math
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from kibitzd.cli.commands import train
from kibitzd_models.errors import InputError
from kibitzd_models.game import Pool, Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.otter.network import OtterNetwork
from kibitzd_models.predictors.otter.predictor import Otter
from kibitzd_models.predictors.registry import load_model, reference_model
from kibitzd_models.predictors.scorer.features import encode
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.predictors.turn_arrays import POOL, RATING, TurnArrays
from kibitzd_pipelines.training import loop
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.corpus_cache import CorpusCache
from kibitzd_pipelines.training.learning_curve import LearningCurve
from kibitzd_pipelines.training.sampling import draw_turns, side_weights
from kibitzd_pipelines.training.trainable import TrainableScorer
from support.games import OPERA, game_of, random_script, scripted
from support.version1_model import write_version1_model

CPU = torch.device("cpu")
TINY = Shape(32, 16, 32, 1, 4, 32, 1)


def corpus_of(folder, scripts):
    folder.mkdir(exist_ok=True)
    (folder / "games.pgn").write_text("".join(script.pgn() for script in scripts))
    return Corpus.write(folder, read_games([folder / "games.pgn"]))


def test_training_sees_a_turn_exactly_as_live_play_does(tmp_path):
    black_first = random_script(2, 21, fen="4k3/pppp4/8/8/8/8/4PPPP/4K3 b - - 3 30", winner="black")
    scripts = [random_script(1, 15, rating=1200), black_first]
    examples = corpus_of(tmp_path, scripts).batch(np.arange(36))
    games = [game_of(script.pgn()) for script in scripts]
    turns = [Turn(game, plies) for game in games for plies in range(len(game.moves))]
    book = corpus_of(tmp_path, scripts).book()
    for trained, live in zip(
        encode(examples.turn_arrays, book), encode(TurnArrays.of(turns), book), strict=True
    ):
        np.testing.assert_array_equal(trained, live)
    assert examples.outcome.tolist() == [0, 2] * 7 + [0] + [0, 2] * 10 + [0]
    np.testing.assert_allclose(examples.think_s, [turn.think_s for turn in turns])


@pytest.mark.parametrize("others", [2, 3])
def test_the_book_does_not_tell_a_game_its_own_moves(tmp_path, others):
    rest = [scripted(OPERA)] * others + [scripted("e4 e5 Nc3")] * 4
    within = corpus_of(tmp_path / "within", [scripted(OPERA), *rest])
    examples, unseen = within.batch(np.arange(30)), corpus_of(tmp_path / "without", rest).book()
    left_out = encode(examples.turn_arrays, within.book(), unplayed=examples.played)
    np.testing.assert_array_equal(left_out.moves, encode(examples.turn_arrays, unseen).moves)
    assert (left_out.moves != encode(examples.turn_arrays, within.book()).moves).any()


def test_a_book_can_forget_turns_and_keeps_to_its_limit(tmp_path):
    scripts = [scripted("e4 e5")] * 3 + [scripted("e4 c5")] * 4
    book, game = corpus_of(tmp_path, scripts).book(), game_of(scripts[0].pgn())
    assert sorted(book.games.sum(1)) == [3, 4, 7]
    assert sorted(book.without([Turn(game, 0), Turn(game, 1)]).games.sum(1)) == [4, 6]
    small = OpeningBook.tally(np.repeat([1, 2, 3], [4, 4, 7]), np.zeros(15), limit=2)
    assert (small.keys.tolist(), small.least_games) == ([3], 5)


def test_a_crowded_rating_band_is_drawn_less_and_nothing_repeats_needlessly(tmp_path):
    corpus = corpus_of(tmp_path, [random_script(s, rating=2300 if s else 1200) for s in range(5)])
    weights = side_weights(corpus, 0.5)
    assert weights[0, 0] == pytest.approx(2 * weights[1, 0])
    assert np.bincount(draw_turns(corpus, 60, 0.5, seed=0)).max() <= 2


def test_masters_over_the_board_are_drawn_more(tmp_path):
    corpus = corpus_of(tmp_path, [random_script(0, rating=rating) for rating in (2300, 2600)])
    weights = side_weights(corpus, 0)
    assert weights[1, 0] == pytest.approx(1.5 * weights[0, 0])


def test_a_long_run_scores_sharper_odds_than_the_network_gives(tmp_path):
    corpus = corpus_of(tmp_path, [scripted(OPERA)])
    examples, network = corpus.batch(np.arange(30)), reference_model().scorer.network
    examples.turn_arrays.conditions[:15, [POOL, RATING]] = Pool.OTHER, 2600
    examples.turn_arrays.conditions[15:, POOL] = Pool.LICHESS
    long_run = TrainableScorer(ScorerWeights(network, corpus.book()))
    slot, _, _, factors, *inputs = batch = list(map(torch.from_numpy, long_run.prepare(examples)))
    assert factors[:15].min() > factors[15:].max() > 1
    logits = network(*inputs).logits
    assert long_run.losses(*batch)[0] == cross_entropy(logits * factors[:, None], slot)
    fine_tuning = TrainableScorer(ScorerWeights(network, corpus.book()), own_book=False)
    assert fine_tuning.losses(*batch)[0] == cross_entropy(logits, slot)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, logs):
    corpus, recipe = corpus_of(tmp_path, map(random_script, range(3))), loop.Recipe(96, 16)
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)

    def run(name, stop_after=None, recipe=recipe):
        torch.manual_seed(0)
        trainable = TrainableScorer(ScorerWeights(MoveScorer(TINY), corpus.book()))
        losses, steps = trainable.losses, []

        def counted(*batch):
            if len(steps) == stop_after:
                raise KeyboardInterrupt
            steps.append(batch)
            return losses(*batch)

        trainable.losses = counted
        curve = LearningCurve([game_of(scripted(OPERA).pgn())])
        points = loop.train(trainable, corpus, recipe, tmp_path / name, CPU, 2, curve)
        assert [positions for positions, _ in points] == [16, 48, 96]
        return (trainable.network.state_dict(), points), len(steps)

    with pytest.raises(KeyboardInterrupt):
        run("broken", stop_after=2)
    (resumed, steps), (unbroken, _) = run("broken"), run("whole")
    assert steps == 4
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    with pytest.raises(InputError, match="other games or options"):
        run("broken", recipe=loop.Recipe(200, 16))
    assert math.ulp(0) > 0, "the smallest numbers would go on counting as zero"


def test_training_resumes_as_the_archive_grows_and_can_then_start_anew(
    kibitzd, tmp_path, monkeypatch
):
    monkeypatch.setattr(train, "Shape", lambda: TINY)
    out, corpora = tmp_path / "new.safetensors", tmp_path / "data/cache/corpora"
    command = ("train", "--positions", 32, "--batch", 16, "--no-engine", "--out", out)

    def collect(*seeds):
        (tmp_path / "x.pgn").write_text("".join(random_script(seed, 8).pgn() for seed in seeds))
        kibitzd("replay", tmp_path / "x.pgn", "--speed", "max", "--no-engine")

    def trained_on():
        status, _, err = kibitzd(*command)
        assert status == 0, err
        assert len(list(corpora.iterdir())) == 1 and not list(tmp_path.glob("*.checkpoint"))
        return "resuming" in err, load_model(str(out), "cpu").about["corpus"]["games"]

    collect(1, 2, 3)
    with monkeypatch.context() as patch:
        patch.setattr(train, "store_heads", Mock(side_effect=KeyboardInterrupt))
        assert kibitzd(*command)[0] == 130
    first = len(Corpus(*corpora.iterdir()).games)
    collect(4, 5, 6)
    assert trained_on() == (True, first)
    resumed, games = trained_on()
    assert not resumed and games > first


def test_training_can_go_on_from_a_model_and_record_its_curve(kibitzd, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "Shape", lambda: TINY)
    (games := tmp_path / "games.pgn").write_text(random_script(1, 30).pgn())
    options = (games, "--positions", 640, "--batch", 16, "--no-engine", "--curve", games)
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    assert kibitzd("train", *options, "--out", first)[0] == 0
    assert kibitzd("train", *options, "--out", second, "--from", first)[0] == 0
    before, after = (load_model(str(path), "cpu").about for path in (first, second))
    assert (before["positions_seen"], after["positions_seen"]) == (640, 1280)
    assert after["curve"][: len(before["curve"])] == before["curve"]
    (_, untrained), (positions, resumed) = before["curve"][0], after["curve"][len(before["curve"])]
    assert positions == 656 and resumed < 0.7 * untrained

    old = write_version1_model(tmp_path / "old.safetensors")
    status, _, error = kibitzd("train", *options, "--out", second, "--from", old)
    assert status != 0 and "0.2.0 or later" in error


def test_a_stopped_run_keeps_its_corpus_until_the_hold_out_changes(tmp_path):
    games = [game_of(random_script(seed, 8).pgn()) for seed in range(3)]
    stopped = tmp_path / "checkpoint"

    def size(count, checkpoint, hold_out=""):
        cache = CorpusCache(tmp_path / "corpora", "archive", hold_out)
        return len(cache.open(count, lambda: games[:count], checkpoint).games)

    assert size(1, stopped) == 1
    stopped.touch()
    assert (size(2, None), size(3, stopped), size(3, stopped, "frozen")) == (2, 1, 3)


def test_a_trained_bundle_has_learnt_its_games(kibitzd, tmp_path):
    games, slow, out = tmp_path / "games.pgn", tmp_path / "slow.pgn", tmp_path / "new.safetensors"
    games.write_text(random_script(1, 30).pgn(Date="2025.03.04"))
    slow.write_text(random_script(1, 30, base=5400).pgn())
    options = ["--positions", 2560, "--batch", 32, "--threads", 1, "--engines", 1]
    assert kibitzd("train", games, "--classical", slow, "--out", out, *options)[0] == 0
    trained = load_model(str(out), "cpu")
    assert trained.about["corpus"]["cut_off"] == "2025-03-04" and trained.heads.linear
    stages = json.loads(kibitzd("eval", games, "--model", out, "--json")[1])["stages"]
    assert all(stages[stage]["scored"]["top1"]["value"] > 0.9 for stage in ("intuition", "refined"))


def test_otter_trains_and_another_model_gets_a_refiner_of_its_own(kibitzd, tmp_path):
    games, out = tmp_path / "games.pgn", tmp_path / "otter.safetensors"
    games.write_text(scripted("e4 e5 Nf3 Nc6").pgn())
    options = ["--positions", 24, "--batch", 4, "--out", out, "--no-engine"]
    assert kibitzd("train", games, "--model", "otter", *options)[0] == 0
    game = next(read_games([games]))
    torch.manual_seed(0)
    networks = Otter(OtterNetwork(), CPU), load_model(str(out), "cpu")
    turns = [Turn(game, plies) for plies in range(4)]
    before, after = (
        sum(np.log(f.of(t.played)[0]) for t, f in zip(turns, network.predict(turns), strict=True))
        for network in networks
    )
    assert after > before

    replay = ("replay", games, "--speed", "max", "--events", "-", "--model", f"otter:{out}")
    _, events, log = kibitzd(*replay)
    assert "--refiner-only" in log and '"refined"' not in events and '"judgement"' in events
    assert kibitzd("train", games, "--refiner-only", "--model", f"otter:{out}")[0] == 0
    assert '"refined"' in kibitzd(*replay)[1]
