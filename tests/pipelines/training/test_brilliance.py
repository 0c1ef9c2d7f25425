from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE
from kibitzd_models.brilliance.move_analysis import analyse_move
from kibitzd_models.errors import InputError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.registry import load_classifier
from kibitzd_pipelines.evaluation.brilliance.cross_validation import CHOSEN, SHIPPED, cross_validate
from kibitzd_pipelines.training.brilliance import fit_classifier, labels
from kibitzd_pipelines.training.brilliance.examples import Examples
from kibitzd_pipelines.training.brilliance.search_trees import (
    GROWTH,
    HUMAN_NODES,
    human_trees,
    strong_trees,
)
from kibitzd_pipelines.training.brilliance.tree_features import VALUE_AFTER, tree_features
from support.games import DATA, LEGAL, game_of, needs_data, random_script, scripted

HEADER = "source\tsplit_group\tstart_fen\tmoves_before\tmove\tglyph\n"
PER_TREE = 398


def synthetic(count, signal):
    """Examples in pairs of twins, whose first feature tells the class as strongly as `signal`."""
    rng = np.random.default_rng(0)
    brilliant = rng.random(count // 2) < 0.4
    features = rng.normal(size=(count // 2, 6)).astype(np.float32)
    features[:, 0] += signal * brilliant
    trees = rng.normal(size=(count // 2, 2, 1, PER_TREE)).astype(np.float32)
    group, everyone = np.arange(count // 2), np.ones(count // 2, bool)
    halves = Examples(
        brilliant, ~brilliant, group, 1.0 * everyone, everyone, ~everyone, everyone, features, trees
    )
    return halves.rows(np.tile(group, 2))


@pytest.fixture
def few_trees(monkeypatch):
    monkeypatch.setattr(fit_classifier, "TREES", 24)


def test_the_stored_classifier_scores_as_scikit_learn_does():
    examples = synthetic(400, 2)
    features, marks = examples.features, examples.brilliant
    forest = ExtraTreesClassifier(
        fit_classifier.TREES, min_samples_leaf=6, max_features=0.2, random_state=0
    )
    regression = make_pipeline(
        StandardScaler(), LogisticRegression(C=fit_classifier.REGULARISATION)
    )
    each = [one.fit(features, marks).predict_proba(features)[:, 1] for one in (forest, regression)]
    classifier = fit_classifier.fit_scores(examples)
    assert classifier.score(features) == pytest.approx(np.mean(each, 0), abs=0.01)
    assert classifier.score(features[7]) == pytest.approx(classifier.score(features)[7])


def test_no_group_is_on_both_sides_of_a_fold():
    examples = synthetic(200, 0)
    for learnt, tested in fit_classifier.folds(examples, 5):
        assert not set(examples.group[learnt]) & set(examples.group[tested])


def test_cross_validation_scores_only_held_out_groups_and_finds_no_signal_in_noise(few_trees):
    examples = synthetic(200, 4)
    compared = cross_validate(examples)
    assert compared.moves == sum(labels.is_held_out(str(group)) for group in examples.group) < 150
    accuracy = {name: one.balanced_accuracy.value for name, one in compared.standings.items()}
    assert accuracy[SHIPPED] > 0.9 and accuracy[CHOSEN] > 0.9
    assert accuracy["trees, AggReduce (the paper's)"] < 0.65
    flagged = compared.standings[SHIPPED].flagged.value
    assert flagged == pytest.approx(fit_classifier.SHARE_OF_SACRIFICES, abs=0.2)


def test_an_engine_whose_searches_score_higher_gets_a_higher_threshold(monkeypatch, few_trees):
    examples = synthetic(200, 2)
    keener = examples._replace(features=examples.features + np.eye(6)[0])
    engines = [
        SimpleNamespace(engine_name=name, examples=rows)
        for name, rows in (("first", examples), ("same", examples), ("keener", keener))
    ]
    monkeypatch.setattr(fit_classifier, "build_examples", lambda _, __, one, **___: one.examples)
    classifier = fit_classifier.fit_classifier([], SimpleNamespace(network_version="ab"), engines)
    first, same, higher = (thresholds.sacrifice for thresholds in classifier.thresholds.values())
    assert first == same < higher and classifier.network == "ab"


def test_both_trees_grow_and_the_strong_one_shows_a_mate(bundle, pool):
    game = game_of(scripted(f"{LEGAL} Nxe5 Bxd1").pgn(10))
    visits = [tree.visits for tree in human_trees(bundle.scorer, game)]
    assert visits == pytest.approx([share * HUMAN_NODES for share in GROWTH], abs=8)
    look = analyse_move(Turn(game, 10), "c4f7", bundle.scorer, pool.search)
    shapes = np.array([tree_features(t, "c4f7") for t in strong_trees([look.probe, look.rivals])])
    assert shapes.shape == (len(GROWTH), PER_TREE) and np.isfinite(shapes).all()
    assert shapes[-1, 1] == 1 and shapes[-1, VALUE_AFTER] > 0.99


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("move\tglyph\n", "lacks the column source"),
        (HEADER + "book\t1\t\te2e4\te2e4\t!!\n", r":2: illegal move 'e2e4' at ply 2"),
        (HEADER + "book\t1\t\t\te2e4\t$3\n", r":2: '\$3' is not one of"),
    ],
)
def test_a_bad_label_is_reported_with_its_line(tmp_path, text, problem):
    (tmp_path / "labels.tsv").write_text(text)
    with pytest.raises(InputError, match=problem):
        labels.read_labels(tmp_path / "labels.tsv")


@needs_data
def test_the_sample_has_every_brilliancy_matched_by_source_and_no_classic():
    every = labels.read_labels(DATA / "brilliance/labels.tsv")
    sample = labels.draw_sample(usable := labels.without_games(every, labels.classics()))
    brilliant = [label for label in sample if label.glyph == "!!"]
    assert len(brilliant) == sum(label.glyph == "!!" for label in usable) > 540
    for source in ("pgnlib", "lichess-studies"):
        shares = [np.mean([one.source == source for one in some]) for some in (brilliant, sample)]
        assert shares[0] == pytest.approx(shares[1], abs=0.02)
    famous = {turn.game.board(turn.plies).epd() for turn in labels.classics()}
    assert len(famous) == 20
    assert not famous & {one.turn.game.board(one.turn.plies).epd() for one in brilliant}


def test_train_writes_a_classifier_that_the_daemon_then_uses(kibitzd, tmp_path):
    rows = []
    for seed in range(12):
        *before, move = random_script(seed, 9).ucis
        rows.append(f"synthetic\t{seed}\t\t{' '.join(before)}\t{move}\t{'!' * (1 + (seed < 4))}\n")
    (tmp_path / "labels.tsv").write_text(HEADER + "".join(rows))
    assert kibitzd("train", "--brilliance", tmp_path / "labels.tsv")[0] == 0
    folder = tmp_path / "data" / "refiners"
    assert (folder / CLASSIFIER_FILE).exists()
    assert len(load_classifier(folder).forest.fact) < len(load_classifier().forest.fact)
