from dataclasses import replace

import msgspec
import pytest

from kibitzd_models.predictors.registry import load_model, reference_model
from kibitzd_pipelines.fair_play.thresholds import THRESHOLDS_FILE, load_thresholds
from kibitzd_pipelines.fitted_set import FittedSet
from support.games import OPERA, random_script, scripted
from support.synthetic_players import ANN, earlier, later, write
from support.version1_model import write_version1_model


@pytest.fixture
def stale_thresholds(tmp_path):
    (folder := tmp_path / "data" / "refiners").mkdir(parents=True)
    stale = msgspec.structs.replace(load_thresholds(), network="00000000")
    (folder / THRESHOLDS_FILE).write_bytes(msgspec.json.encode(stale))
    return folder


def test_every_bundled_part_was_fitted_to_the_bundled_network(bundle):
    fits = FittedSet.load().fits(bundle)
    assert bundle.heads.origin and len(fits) == 4
    assert [fit.part for fit in fits if fit.stale or not fit.suits("Stockfish 15.1")] == []


def test_a_part_that_was_fitted_to_another_network_is_named(kibitzd, tmp_path, stale_thresholds):
    (games := tmp_path / "games.pgn").write_text(scripted(OPERA).pgn())
    log = kibitzd("replay", games, "--speed", "max", "--no-engine")[2]
    assert "the identity thresholds" in log and "kibitzd refit" in log
    status, table, _ = kibitzd("refit", "--no-engine")
    (row,) = (row for row in table.splitlines() if "00000000" in row)
    assert status == 1 and "give --identity" in row


def test_stale_thresholds_are_fitted_once(kibitzd, tmp_path, enrolled, stale_thresholds):
    ann, games = enrolled.read(enrolled.path("Ann")), []
    for number in range(10):
        metadata = msgspec.structs.replace(ann.metadata, name=f"p{number}")
        enrolled.put(replace(ann, metadata=metadata), [])
        games.append(later(ANN, 2, under=f"p{number}"))
    command = ("refit", "--no-engine", "--identity", write(tmp_path / "later.pgn", *games))
    status, _, log = kibitzd(*command)
    assert status == 0 and "fitted" in log
    assert load_thresholds(stale_thresholds).network == reference_model().network_version
    written = (stale_thresholds / THRESHOLDS_FILE).stat().st_mtime_ns
    assert kibitzd(*command)[0] == 0
    assert (stale_thresholds / THRESHOLDS_FILE).stat().st_mtime_ns == written


def test_refiners_record_their_network_and_engine(kibitzd, tmp_path, pool):
    model = write_version1_model(tmp_path / "mine.safetensors")
    (games := tmp_path / "games.pgn").write_text(random_script(1, 12).pgn())
    status, _, log = kibitzd("refit", "--model", model, "--refiner-games", games, "--engines", 1)
    assert status == 0, log
    refitted = load_model(str(model), "cpu")
    origin = refitted.heads.origin
    assert (origin.network, origin.engine) == (refitted.network_version, pool.engine_name)


def test_a_profile_that_was_fine_tuned_on_another_network_is_tuned_again(kibitzd, enrolled):
    ann = enrolled.read(enrolled.path("Ann"))
    old = msgspec.structs.replace(ann.metadata, network="00000000", fine_tuned=True)
    enrolled.put(replace(ann, metadata=old), earlier(ANN)[:24])
    status, _, log = kibitzd("refit", "--no-engine")
    assert status == 0 and ("fine-tuning won" in log or "fine-tuning lost" in log)
    assert not enrolled.read(enrolled.path("Ann")).metadata.awaits_tuning
