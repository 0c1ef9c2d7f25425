import pytest

from kibitzd.sources.lichess.players import read_names
from kibitzd.sources.player_list import listed_names

SHEET = "#,Name,Username,Rating\n1,Ann Lee,ann,1500\n2,Bö Roe,bo_1,2100\n"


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
    assert list(listed_names(path).values()) == sorted(read_names(path)) == ["ann", "bo_1"]


@pytest.mark.parametrize(
    "text", ["Lee, Ann", "Lee,Ann,2100", '"Lee, Ann",2100', "player\tgroup\nLee, Ann"]
)
def test_a_name_keeps_its_comma(tmp_path, text):
    (path := tmp_path / "players").write_text(text)
    assert list(listed_names(path).values()) == ["Lee, Ann"]


def test_a_heading_s_word_further_down_is_a_name(tmp_path):
    (path := tmp_path / "players").write_text("ann\nplayer\n")
    assert listed_names(path) == {1: "ann", 2: "player"}
