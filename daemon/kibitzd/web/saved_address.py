"""Where the running daemon serves its pages, which need not be where it was asked to."""

from kibitzd.config import Settings
from kibitzd.web.access_rules import parse_listen
from kibitzd_pipelines.storage.checkpoints import Checkpoints

_CHECKPOINT = "site"


class SavedAddress:
    def __init__(self, settings: Settings) -> None:
        self._listen, self._checkpoints = settings.listen, Checkpoints(settings.folder)

    def save(self, host: str, port: int) -> None:
        self._checkpoints.put(_CHECKPOINT, [host, port])

    def clear(self) -> None:
        self._checkpoints.delete(_CHECKPOINT)

    def find(self) -> tuple[str, int]:
        """A port that the settings name comes first, as a daemon never falls back from one."""
        host, port = parse_listen(self._listen)
        if not (self._listen and port):
            host, port = self._checkpoints.get(_CHECKPOINT) or (host, port)
        return host, port
