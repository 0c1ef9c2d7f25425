"""An export's README.md: a card for people, under a header that Hugging Face `datasets` reads."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from kibitzd_pipelines.datasets.columns import MOVES, TABLES, Known

FILE_NAME = "README.md"
_TEMPLATES = Environment(
    loader=PackageLoader("kibitzd_pipelines.datasets", ""),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def data_card(manifest: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("data_card.md.jinja").render(
        manifest,
        # JSON is YAML too.
        configs=[json.dumps(config) for config in _configs(manifest["splits"])],
        tables=TABLES,
    )


def _configs(splits: Mapping[str, Mapping[str, int]]) -> Iterator[dict[str, Any]]:
    """`datasets` refuses a split that has no rows, so those are left out."""

    def config(name: str, table: str, **options: object) -> Iterator[dict[str, Any]]:
        files = [
            {"split": split, "path": f"{split}-{table}.parquet"}
            for split, counts in splits.items()
            if counts[table]
        ]
        if files:
            yield {"config_name": name, "data_files": files, **options}

    inputs = [column.name for column in MOVES if column.known is Known.BEFORE]
    yield from config("next_move", "moves", columns=[*inputs, "uci"], default=True)
    for table in TABLES:
        yield from config(table, table)
