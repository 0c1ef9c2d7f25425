import pytest

from kibitzd.sources.targets import TargetKind, parse_target
from kibitzd_models.errors import InputError

SITE = "https://lichess.org"


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("tv", TargetKind.TV, "best"),
        ("TV:UltraBullet", TargetKind.TV, "ultraBullet"),
        (f"{SITE}/tv/rapid", TargetKind.TV, "rapid"),
        ("lichess.org/tv", TargetKind.TV, "best"),
        ("@Ann-1", TargetKind.USER, "Ann-1"),
        (f"{SITE}/@/Ann/tv", TargetKind.USER, "Ann"),
        ("aB3dE6gH", TargetKind.GAME, "aB3dE6gH"),
        (f" {SITE}/aB3dE6gH/black#23 ", TargetKind.GAME, "aB3dE6gH"),
        (f"{SITE}/aB3dE6gHx_9z", TargetKind.GAME, "aB3dE6gH"),
        ("http://127.0.0.1:9/aB3dE6gH", TargetKind.GAME, "aB3dE6gH"),
        (f"{SITE}/tournament/Xg7M4och?page=2", TargetKind.ARENA, "Xg7M4och"),
        (f"{SITE}/tournament/winter25", TargetKind.ARENA, "winter25"),
        (f"{SITE}/swiss/Xg7M4och/", TargetKind.SWISS, "Xg7M4och"),
        (f"{SITE}/team/the-knights/members", TargetKind.TEAM, "the-knights"),
        (f"{SITE}/broadcast/open/Tt12Tt34", TargetKind.EVENT, "Tt12Tt34"),
        (f"{SITE}/broadcast/open/round-3/Rr12Rr34#boards", TargetKind.ROUND, "Rr12Rr34"),
        (f"{SITE}/broadcast/open/round-12/Rr12Rr34/Gg56Gg78", TargetKind.ROUND, "Rr12Rr34"),
        (f"{SITE}/api/broadcast/round/Rr12Rr34.pgn", TargetKind.ROUND, "Rr12Rr34"),
        (f"{SITE}/embed/broadcast/open/round-3/Rr12Rr34?evals=0", TargetKind.ROUND, "Rr12Rr34"),
        (f"{SITE}/embed/broadcast/open/round-3/Rr12Rr34/Gg56Gg78", TargetKind.ROUND, "Rr12Rr34"),
        (f"{SITE}/embed/broadcast/open/Tt12Tt34", TargetKind.EVENT, "Tt12Tt34"),
        (f"{SITE}/api/stream/broadcast/group/Tt12Tt34.pgn", TargetKind.EVENT, "Tt12Tt34"),
        (f"{SITE}/fr/tv", TargetKind.TV, "best"),
        (f"{SITE}/ckb/tv/bot", TargetKind.TV, "bot"),
        (f"{SITE}/pt-BR/broadcast", TargetKind.BROADCASTS, ""),
        ("arenas", TargetKind.ARENAS, ""),
        (f"{SITE}/broadcast", TargetKind.BROADCASTS, ""),
        ("games.pgn", TargetKind.FILE, "games.pgn"),
        (
            "https://lichess.org.example/aB3dE6gH",
            TargetKind.URL,
            "https://lichess.org.example/aB3dE6gH",
        ),
    ],
)
def test_targets_are_read_as_people_paste_them(text, kind, name):
    assert parse_target(text, "http://127.0.0.1:9") == (kind, name)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "@",
        "magnus",
        f"{SITE}/study/aB3dE6gH",
        f"{SITE}/analysis",
        "/no/such/games.pgn",
        "http://[",
    ],
)
def test_anything_else_is_an_error(text):
    with pytest.raises(InputError):
        parse_target(text, SITE)
