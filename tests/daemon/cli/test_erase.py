import pytest

from support.daemon import journalled
from support.games import random_script


def test_a_name_that_begins_with_an_at_sign_is_found(kibitzd, tmp_path):
    names = ("@ann", "Ann", "Cy")
    (games := tmp_path / "games.pgn").write_text(
        "".join(random_script(n, 4, white=name).pgn() for n, name in enumerate(names))
    )
    kibitzd("replay", games, "--speed", "max", "--no-engine", "--no-web")
    assert kibitzd("erase", "@Ann")[0] == 0
    assert [e["white"]["name"] for e in journalled(tmp_path / "data", "game_started")] == ["Cy"]


@pytest.mark.parametrize("left", ["cache/downloads", "profiles/bo.profile", "damaged/2026"])
def test_success_is_not_reported_while_anything_may_be_left(kibitzd, tmp_path, left):
    """A file where a folder should be is one that not even root can delete as a folder."""
    (path := tmp_path / "data" / left).parent.mkdir(parents=True)
    path.write_text("Ann")
    status, _, err = kibitzd("erase", "Ann")
    assert status == 1 and str(path) in err.splitlines()[-1] and "nothing was stored" not in err
