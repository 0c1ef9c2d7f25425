"""The journal as the pages and their WebSocket see it."""

import msgspec

from kibitzd_pipelines.storage.journal import JournalCursor, JournalRow

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class JournalView(JournalCursor):
    """Leaves out what shadow models said, which is not for broadcast."""

    def _select(self, where: str, *values: object) -> list[JournalRow]:
        rows = super()._select(where, *values)
        return [_without_shadows(row) if row.type == "game_summary" else row for row in rows]


def _without_shadows(row: JournalRow) -> JournalRow:
    fields = _decode_fields(row.body)
    fields.pop("shadows", None)
    return row._replace(body=msgspec.json.encode(fields).decode())
