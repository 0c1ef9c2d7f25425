import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from kibitzd import read_events
from kibitzd_pipelines.datasets.columns import MOVES, TABLES, Known
from support.games import game_of, scripted
from support.synthetic_players import write

RELEASED = Path(__file__).parents[2] / "releases" / "0.1.0"
OPENING = "e4 e5 Nf3 Nc6 "
TAGS = {"BlackElo": "2050", "Round": "3", "Site": "https://lichess.org/game0001"}


@pytest.fixture
def exported(kibitzd, tmp_path):
    def run(games, *flags):
        path = write(tmp_path / "in.pgn", games)
        assert kibitzd("replay", path, "--speed", "max", "--no-web", *flags)[0] == 0
        assert kibitzd("export", tmp_path / "out")[0] == 0
        return table(tmp_path / "out", "moves")

    return run


def table(folder, name):
    tables = (pd.read_parquet(path) for path in folder.glob(f"*-{name}.parquet"))
    return pd.concat(one for one in tables if len(one))


def test_a_move_s_row_has_what_the_events_said(exported, tmp_path):
    script = scripted(OPENING + "Ba6 bxa6")
    rows = exported([game_of(script.pgn(**TAGS))]).set_index("ply")
    last, said = rows.loc[6], [e for e in read_events(tmp_path / "data") if e.get("ply") == 6]
    assert (last.mover_rating, last.opponent_rating, last["round"]) == (2050, 1800, "3")
    clocks = last.mover_clock_before_s, last.opponent_clock_before_s, last.clock_s
    assert clocks == tuple(script.clocks[3:]) and last.pool == "lichess"
    for event in (event for event in said if event["type"] == "prediction"):
        cells = last.filter(like=event["stage"]).rename(lambda name: name.partition("_")[2])
        assert [one["uci"] for one in cells.moves] == [one["uci"] for one in event["moves"]]
        assert (cells.think_s, cells.white_p, cells.black_p) == pytest.approx(
            (event["think_s"], event["outcome"]["white"], event["outcome"]["black"])
        )
    assert rows.refined_p.notna().all() and rows.verdict[5] == "blunder" and rows.white_cp[5] < -150


def test_no_column_that_is_known_before_the_move_depends_on_what_came_next(exported):
    one = game_of(scripted(OPENING + "Bb5 a6").pgn(**TAGS))
    other = game_of(scripted(OPENING + "d4", winner="black").pgn(Round="3", BlackElo="2050"))
    other = replace(other, site="https://lichess.org/game0002", left_s=(*one.left_s[:4], 20))
    rows = exported([one, other], "--no-engine")
    before = [column.name for column in MOVES[1:] if column.known is not Known.AFTER]
    first, second = (row.map(str) for _, row in rows[rows.ply == 5].iterrows())
    assert first[before].equals(second[before]) and first.clock_s != second.clock_s


def test_the_card_describes_every_column_and_names_only_files_with_rows(kibitzd, tmp_path):
    shutil.copytree(RELEASED, tmp_path / "data")
    out = tmp_path / "out"
    assert kibitzd("export", out)[0] == kibitzd("export", out)[0] == 0
    card = DatasetCard.load(out / "README.md")
    default, *configs = card.data.configs
    for config in configs:
        listed = {out / file["path"] for file in config["data_files"]}
        paths = list(out.glob(f"*-{config['config_name']}.parquet"))
        assert listed == {path for path in paths if pq.read_metadata(path).num_rows}
        section = card.text.split(f"## Columns of `{config['config_name']}`")[1].split("\n## ")[0]
        assert all(f"| `{name}` |" in section for name in pq.read_schema(paths[0]).names)
    assert [config["config_name"] for config in configs] == list(TABLES)
    assert default["default"] and {"fen", "uci", "mover_clock_before_s"} < set(default["columns"])
    assert not {"clock_s", "think_s", "san", "refined_p"} & set(default["columns"])
    old = table(out, "moves")
    assert old.intuition_p.notna().all() and old.intuition_moves.isna().all()
