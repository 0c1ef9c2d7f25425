from argparse import Namespace

from kibitzd.config import Settings
from kibitzd.web.access_rules import Tokens, links
from kibitzd.web.saved_address import SavedAddress


def run(_arguments: Namespace, settings: Settings) -> int:
    print(*links(*SavedAddress(settings).find(), Tokens.of(settings.folder)), sep="\n")
    return 0
