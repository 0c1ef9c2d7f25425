from pathlib import Path

import pytest

from kibitzd.cli import build_parser
from kibitzd.config import Settings, load_settings, read_token
from kibitzd.sources.game_filter import GameFilter
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events

ROOT = Path(__file__).parents[2]


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    (tmp_path / "c.toml").write_text('top_moves = 1\npoll-s = 1\nengines = 1\ntargets = ["tv"]')
    flags = vars(
        build_parser().parse_args(["watch", "--top-moves", "3", "--config", f"{tmp_path}/c.toml"])
    )
    variables = {"KIBITZD_TOP_MOVES": "2", "KIBITZD_POLL_S": "2.5", "KIBITZD_ENGINE": "false"}
    settings = load_settings(flags, variables)
    assert (settings.top_moves, settings.poll_s, settings.engines) == (3, 2.5, 1)
    assert (settings.targets, settings.engine) == (["tv"], False)


def test_a_misspelt_key_suggests_the_right_one(tmp_path):
    (tmp_path / "c.toml").write_text("top_move = 1")
    with pytest.raises(InputError, match="did you mean 'top_moves'"):
        load_settings({"config": str(tmp_path / "c.toml")}, {})


def test_the_token_comes_from_a_file_or_the_environment_and_is_never_repeated(tmp_path):
    (tmp_path / "token").write_text("lip_file\n")
    assert (
        read_token(Settings(token_file=str(tmp_path / "token")), {"KIBITZD_TOKEN": "x"})
        == "lip_file"
    )
    assert read_token(Settings(), {"LICHESS_TOKEN": "lip_env"}) == "lip_env"
    with pytest.raises(InputError) as error:
        read_token(Settings(), {"KIBITZD_TOKEN": "Bearer lip_secret"})
    assert "lip_secret" not in str(error.value)


def test_the_references_name_every_setting_and_field():
    settings, fields = (
        (ROOT / "docs" / name).read_text() for name in ("configuration.md", "events.md")
    )
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in settings] == []
    names = {name for kind in events.AnyEvent.__args__ for name in kind.__struct_fields__}
    assert [name for name in names if f"`{name}`" not in fields] == []


@pytest.mark.parametrize("name", ["broadcaster", "reviewer", "researcher"])
def test_the_example_files_are_valid(name):
    settings = load_settings(
        {"config": str(ROOT / "configs" / f"{name}.toml"), "targets": ["tv"]}, {}
    )
    assert settings != Settings(targets=["tv"])
    GameFilter(settings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path, encoding):
    text = 'Top-Moves =\xa0"3"\r\ncontact = "Jörg"\r\nspeeds = "blitz, rapid"\r\n'
    (tmp_path / "c.toml").write_bytes(text.encode(encoding))
    assert load_settings({"config": str(tmp_path / "c.toml")}, {}) == Settings(
        top_moves=3, contact="Jörg", speeds=["blitz", "rapid"]
    )


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('players = "C:\\Users\\league.txt"', "line 2.*single quotes"),
        ("contact = “me”", "line 2.*plain quotes"),
        ("rated = True", "line 2.*lower case"),
        ("rated: true", "line 2.*key = value"),
        ("targets = " + "[" * 5000, "nests"),
        ('time_control = "60+0"', "give its units"),
    ],
    ids=range(6),
)
def test_a_slip_in_the_file_gets_its_fix(tmp_path, line, advice):
    (tmp_path / "c.toml").write_text(f"quiet = true\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=advice):
        load_settings({"config": str(tmp_path / "c.toml")}, {})
