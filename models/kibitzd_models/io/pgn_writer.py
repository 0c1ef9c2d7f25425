"""Writes game records as PGN."""

from collections.abc import Mapping

import chess
import chess.pgn

from kibitzd_models.game import Game


def as_pgn(game: Game, extra_tags: Mapping[str, str] | None = None) -> str:
    """With its clocks, and the blank line that parts it from the next."""
    written = with_tags(game, extra_tags or {})
    node: chess.pgn.GameNode = written
    for ply, uci in enumerate(game.moves):
        node = node.add_variation(chess.Move.from_uci(uci))
        node.set_clock(game.left_s[ply] if ply < len(game.left_s) else None)
        node.set_emt(game.elapsed_s[ply] if ply < len(game.elapsed_s) else None)
    return f"{written}\n\n"


def with_tags(game: Game, extra_tags: Mapping[str, str]) -> chess.pgn.Game:
    """Its tags and starting position, ready for the moves."""
    written = chess.pgn.Game()
    written.setup(game.board(0))
    control = game.time_control
    date = game.date and game.date.replace("-", ".")
    tags = {
        "Event": game.event,
        "Site": game.site,
        "Date": date,
        "Round": game.round,
        "Result": game.result,
        "UTCDate": game.time and date,
        "UTCTime": game.time,
        "TimeControl": control and control.as_tag(),
        "WhiteTimeControl": control and control.black and control.as_tag(),
        "BlackTimeControl": control and control.black and control.black.as_tag(),
        "Termination": game.reason,
        "Board": game.board_label,
        "ECO": game.eco,
        "Opening": game.opening,
    }
    for colour, player in (("White", game.white), ("Black", game.black)):
        tags |= {colour: player.name, f"{colour}Title": player.title}
        tags |= {
            f"{colour}Elo": str(player.rating or ""),
            f"{colour}Team": player.team,
            f"{colour}FideId": str(player.fide_id or ""),
            f"{colour}Berserk": "true" * player.berserk,
        }
    written.headers.update({k: _tag_text(v) for k, v in {**tags, **extra_tags}.items() if v})
    return written


def _tag_text(text: str) -> str:
    """python-chess escapes quotes, but a new line would still break out of its tag."""
    return "".join(c if c.isprintable() else " " for c in text)
