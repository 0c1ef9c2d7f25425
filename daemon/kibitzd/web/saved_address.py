"""Where the running daemon serves its pages, which need not be where it was asked to."""

from kibitzd.config import Settings
from kibitzd.web.access_rules import parse_listen
from kibitzd_pipelines.storage.checkpoints import Bookmarks

_BOOKMARK = "site"


class Whereabouts:
    def __init__(self, settings: Settings) -> None:
        self._listen, self._bookmarks = settings.listen, Bookmarks(settings.folder)

    def note(self, host: str, port: int) -> None:
        self._bookmarks.put(_BOOKMARK, [host, port])

    def clear(self) -> None:
        self._bookmarks.delete(_BOOKMARK)

    def find(self) -> tuple[str, int]:
        """A port that the settings name comes first, as a daemon never falls back from one."""
        host, port = parse_listen(self._listen)
        if not (self._listen and port):
            host, port = self._bookmarks.get(_BOOKMARK) or (host, port)
        return host, port
