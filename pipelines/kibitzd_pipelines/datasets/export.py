"""Writes the archive out as a data set, whole or not at all."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_models.game import STANDARD, Game
from kibitzd_models.io.pgn_writer import as_pgn
from kibitzd_pipelines.datasets import data_card, parquet
from kibitzd_pipelines.datasets.columns import TABLES
from kibitzd_pipelines.datasets.pseudonyms import alias, kind_of, pseudonymised
from kibitzd_pipelines.datasets.splits import SPLITS, split_of
from kibitzd_pipelines.events import GameSummary
from kibitzd_pipelines.storage.archive import began
from kibitzd_pipelines.storage.checkpoints import Gap
from kibitzd_pipelines.storage.journal import now

FORMAT = 1
MANIFEST, _DRAFT = "manifest.json", ".draft"
MARKS = ("incomplete", "bot", "variant", "backfilled", "replayed")


class Filters(msgspec.Struct, kw_only=True, frozen=True):
    since: str | None = None
    until: str | None = None
    speeds: list[str] = []
    ratings: tuple[int, int] | None = None  # both players'
    rated: bool = False  # As when watching, a game whose source does not say passes.
    players: list[str] = []  # their keys
    without: list[str] = []  # of `MARKS`

    def admit(self, summary: GameSummary, game: Game) -> bool:
        date, sides = began(summary)[:10], (game.white, game.black)
        low, high = self.ratings or (0, 10_000)
        return (
            (self.since or date) <= date <= (self.until or date)
            and (
                not self.speeds or not {game.speed, str(game.time_control)}.isdisjoint(self.speeds)
            )
            and all(low <= (side.rating or 0) <= high for side in sides)
            and not (self.rated and game.rated is False)
            and (not self.players or any(side.key in self.players for side in sides))
            and not set(self.without) & set(marks(summary, game))
        )


class File(msgspec.Struct):
    bytes: int
    sha256: str


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    made: str
    cut_off: str | None
    filters: Filters
    pseudonyms: bool
    splits: dict[str, Counter[str]]  # rows of each table, and games with each of `MARKS`
    models: Counter[str]  # predictions by each
    files: dict[str, File]
    gaps: list[Gap]


class _Signature(msgspec.Struct):
    """What tells a `Manifest` from another program's file of the same name."""

    format: int
    made: str
    pseudonyms: bool
    files: dict[str, File]


def marks(summary: GameSummary, game: Game) -> list[str]:
    variant = parquet.variant_of(game) != STANDARD
    holds = (not parquet.is_complete(summary), game.white.bot or game.black.bot, variant)
    return [
        m for m, on in zip(MARKS, (*holds, summary.backfilled, summary.replayed), strict=True) if on
    ]


def export(
    summaries: Iterable[GameSummary],
    out: Path,
    *,
    cut_off: str | None,
    filters: Filters,
    secret: bytes | None,
    gaps: Iterable[Gap],
) -> Manifest:
    """With a `secret`, names and ids are replaced. An earlier export at `out` is replaced too."""
    if foreign := _foreign_file(out):
        raise InputError(
            f"{out} holds something other than an export, such as {foreign.name}; "
            "move that, or choose an empty folder"
        )
    manifest = Manifest(
        made=now(),
        cut_off=cut_off,
        filters=msgspec.structs.replace(
            filters, players=[alias(secret, p) for p in filters.players]
        ),
        pseudonyms=secret is not None,
        splits={split: Counter(dict.fromkeys(TABLES, 0)) for split in SPLITS},
        models=Counter(),
        files={},
        gaps=[msgspec.structs.replace(g, source=kind_of(g.source)) if secret else g for g in gaps],
    )
    draft = out / _DRAFT
    if _listed_files(draft):
        # That manifest may be the only proof that the files in `out` are ours.
        _move_in(draft, out)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        _write(draft, (s for s in summaries if filters.admit(s, s.record.game())), secret, manifest)
        for path in sorted(draft.iterdir()):
            with path.open("rb") as file:
                manifest.files[path.name] = File(
                    path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()
                )
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    except BaseException:
        shutil.rmtree(draft)
        raise
    _move_in(draft, out)
    return manifest


def games_in(
    split: str, summaries: Iterable[GameSummary], cut_off: str | None, filters: Filters
) -> Iterator[Game]:
    """Those that `export` puts in that split."""
    for summary in (one for one in summaries if _split(one, cut_off) == split):
        if filters.admit(summary, game := summary.record.game()):
            yield game


def _split(summary: GameSummary, cut_off: str | None) -> str:
    return split_of(summary.game, began(summary)[:10], cut_off)


def _foreign_file(out: Path) -> Path | None:
    """Anything there that no export wrote, be that export whole or interrupted.

    The names alone prove nothing: anyone may have a train.pgn or a README.md.
    """
    if not out.is_dir():
        return out if out.exists() else None
    ours = {_DRAFT, *_listed_files(out), *_listed_files(out / _DRAFT)}
    return min((path for path in out.iterdir() if path.name not in ours), default=None)


def _listed_files(folder: Path) -> list[str]:
    """The folder's manifest and the files that it lists, or none if it has no manifest of ours."""
    try:
        signature = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Signature)
    except (OSError, msgspec.DecodeError):
        return []
    return [MANIFEST, *signature.files]


def _move_in(draft: Path, out: Path) -> None:
    """The manifest goes last, so that it stays in the draft if this is cut off."""
    for path in sorted(draft.iterdir(), key=lambda path: (path.name == MANIFEST, path.name)):
        path.replace(out / path.name)
    draft.rmdir()


def _write(
    folder: Path, summaries: Iterable[GameSummary], secret: bytes | None, manifest: Manifest
) -> None:
    with ExitStack() as stack:
        pgns, tables = {}, {}
        for split in SPLITS:
            path = folder / f"{split}.pgn"
            pgns[split] = stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
            for table, columns in TABLES.items():
                writer = parquet.ParquetTable(folder / f"{split}-{table}.parquet", columns)
                tables[split, table] = stack.enter_context(closing(writer))
        for summary in summaries:
            split = _split(summary, manifest.cut_off)
            shown = pseudonymised(summary, secret) if secret else summary
            marked = marks(shown, game := shown.record.game())
            tags = {"GameId": game.id, "Source": shown.source, "FirstSeen": shown.seen}
            pgns[split].write(as_pgn(game, tags | {"Marks": ", ".join(marked)}))
            rows = {
                "games": [parquet.game_row(shown, game)],
                "moves": parquet.move_rows(shown, game),
                "predictions": list(parquet.prediction_rows(shown, game)),
            }
            for table, some in rows.items():
                tables[split, table].add(*some)
                manifest.splits[split][table] += len(some)
            manifest.splits[split].update(marked)
            manifest.models.update(row["model"] for row in rows["predictions"])
    card = data_card.data_card(msgspec.to_builtins(manifest))
    (folder / data_card.FILE_NAME).write_text(card, encoding="utf-8", newline="\n")
