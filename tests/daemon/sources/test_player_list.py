import pytest

from kibitzd.sources.player_list import read_lichess_names, read_players, read_roster
from kibitzd_models.errors import InputError

SHEET = "#,Name,Username,Rating\n1,Ann Lee,ann,1500\n2,Bö Roe,bo_1,2100\n"


def names(path):
    return [player.name for player in read_players(path)]


@pytest.mark.parametrize(
    "text",
    [
        "ann\nbo_1",
        "Player\r\n  ann \r\n\r\n@bo_1 # captain\r\n",
        "Winter league 2026\n\nname\nann\nhttps://lichess.org/@/bo_1/all\n",
        '"ann",1500\nbo_1;Team B\n',
        "1\tann\n2\tbo_1\n,,\n",
        "player,team\nann,Team A\nbo_1,Team B\n",
        SHEET,
        "sep=;\nWinter league;;;\n" + SHEET.replace(",", ";"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_list_as_people_have_it_reads_the_same_for_every_command(tmp_path, text, encoding):
    (path := tmp_path / "players").write_bytes(text.encode(encoding))
    assert names(path) == sorted(read_lichess_names(path)) == ["ann", "bo_1"]


@pytest.mark.parametrize(
    "text", ["Lee, Ann", "Lee,Ann,2100", '"Lee, Ann",2100', "player\tgroup\nLee, Ann"]
)
def test_a_name_keeps_its_comma(tmp_path, text):
    (path := tmp_path / "players").write_text(text)
    assert names(path) == ["Lee, Ann"]


def test_a_heading_s_word_further_down_is_a_name(tmp_path):
    (path := tmp_path / "players").write_text("ann\nplayer\n")
    assert names(path) == ["ann", "player"]


@pytest.mark.parametrize(
    "text", ["ann, bo, cy", "ann;bo", "@ann, @bo", "ann\tbo", "player\nann,bo,cy"]
)
@pytest.mark.parametrize("read", [read_players, read_lichess_names])
def test_names_on_one_line_are_an_error(tmp_path, text, read):
    (path := tmp_path / "players").write_text(text)
    with pytest.raises(InputError, match="names on one line; put one name on each line"):
        read(path)


def test_two_lichess_names_are_no_surname_and_forename(tmp_path):
    (path := tmp_path / "players").write_text("ann, bo")
    with pytest.raises(InputError, match="players:1 has 2 names on one line"):
        read_lichess_names(path)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (b"ann\nbo, cy, di\n", "only a line's first name is read"),
        (b"player,group\nLee, Ann,A\n", "a row has more cells than the heading"),
        (b"player,elo\nann,2.41E+03\n", "a number is not understood, and is left out"),
        (b"ann\nM\xfcller\n", "unclear name"),
    ],
)
def test_a_doubtful_line_is_mentioned(tmp_path, logs, text, warning):
    (path := tmp_path / "players").write_bytes(text)
    read_players(path)
    assert [(entry["event"], entry["at"]) for entry in logs] == [(warning, f"{path}:2")]


@pytest.mark.parametrize(
    "text",
    [
        'Open 2026\nNo.,Name,FideID,Rtg,Group\n1,"Lee, Ann",2047640,"2,410",A\n2,Bo,,0,\n',
        "Last name;First name;Elo;FIDE ID;group\nLee;Ann;2410;2047640;A\nBo\n",
    ],
)
def test_a_roster_gives_ratings_fide_ids_and_groups(tmp_path, text):
    (path := tmp_path / "roster").write_text(text)
    rows = [player[:4] for player in read_players(path)]
    assert rows == [("Lee, Ann", 2410, 2047640, "A"), ("Bo", None, None, None)]
    assert read_roster(path) == {"lee, ann": "A", "bo": "all"}


@pytest.mark.parametrize(
    "text",
    [
        "Board #,name,rating,group\n1,ann,1500,Team #2\n#2,bo,900,A\n",
        "club;name;rating;group # for the league\nClub #1;ann;1500;Team #2 # captain\n",
        "name\tFIDE id\trating\tgroup\nann\t#N/A\t1500\tTeam #2\t#captain\n",
    ],
)
def test_a_number_sign_in_a_sheet_s_cell_starts_no_comment(tmp_path, text):
    (path := tmp_path / "players").write_text(text)
    assert [player[:4] for player in read_players(path)] == [("ann", 1500, None, "Team #2")]


@pytest.mark.parametrize(
    "text",
    ["Surname,Name\nLee,Ann", "Name;First name\nLee;Ann", "Name;Last name\nLee, Ann;Lee"],
)
def test_a_name_in_two_columns_is_put_together(tmp_path, text):
    (path := tmp_path / "players").write_text(text)
    assert names(path) == ["Lee, Ann"]


def test_ratings_under_an_unknown_heading_are_not_left_out_in_silence(tmp_path, logs):
    (path := tmp_path / "players").write_text("name,Rating (rapid),Melody\nann,1500,x")
    assert read_players(path)[0].rating is None
    assert [entry["headings"] for entry in logs] == [["Rating (rapid)"]]


def test_a_first_name_that_begins_as_bzip2_does_is_a_name(tmp_path):
    (path := tmp_path / "players").write_text("BZhang #1\nbo\n")
    assert names(path) == ["BZhang", "bo"]


def test_a_sheet_s_line_breaks_and_totals_are_no_players(tmp_path):
    (path := tmp_path / "players").write_text('name,elo\n"Ann\nLee",1500\nbo\0,900\nTotal,2400\n')
    assert [player[:2] for player in read_players(path)] == [("Ann Lee", 1500), ("bo", 900)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rating,group\n1500,A\n", "no heading for the names"),
        ('name,elo\n"ann,1\nbo,2\n', "never closed"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused(tmp_path, text, cause):
    (path := tmp_path / "players").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_players(path)
