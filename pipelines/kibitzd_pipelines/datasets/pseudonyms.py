"""Hides who played, in a data set that is to be shared."""

import hmac
import secrets
from dataclasses import replace
from pathlib import Path

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_models.game import Player, Pool
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_pipelines.events import GameSummary

_SITES = {Pool.LICHESS: "lichess.org", Pool.CHESS_COM: "Chess.com"}


def secret_of(folder: Path) -> bytes:
    """Kept, so that a player has the same pseudonym in every export."""
    if not (path := folder / "pseudonyms.key").exists():
        try:
            path.touch(0o600)
        except OSError as error:
            raise InputError(
                f"cannot create {path}: {error.strerror}; "
                "copy that file from the live data folder, or export from a writable copy"
            ) from error
    if not path.stat().st_size:
        path.write_text(secrets.token_hex(32))
    return path.read_bytes()


def pseudonymised(summary: GameSummary, secret: bytes) -> GameSummary:
    """The moves themselves still identify a public game to anyone who searches for them."""
    game = summary.record.game()

    def player(side: Player) -> Player:
        name = f"p{alias(secret, side.key)}" if side.named else side.name
        return replace(side, name=name, team=None, fide_id=None)

    hidden = replace(
        game,
        id=alias(secret, game.id),
        white=player(game.white),
        black=player(game.black),
        event=None,
        round=None,
        board_label=None,
        site=_SITES.get(game.pool),
        time=game.time and game.time[:2] + ":00:00",
    )
    seen = summary.seen[:13] + ":00:00.000Z"
    return msgspec.structs.replace(
        summary, record=StoredGame.of(hidden), source=kind_of(summary.source), seen=seen
    )


def alias(secret: bytes | None, text: str) -> str:
    return hmac.new(secret, text.encode(), "sha256").hexdigest()[:12] if secret else text


def kind_of(source: str) -> str:
    return "user" if source.startswith("@") else source.replace(":", " ").split()[0]
