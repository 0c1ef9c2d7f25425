"""Adds games to the hold-out, and takes them out of the profiles that have them."""

from collections.abc import Iterable

import structlog

from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_pipelines.datasets.splits import HoldOut, fingerprint
from kibitzd_pipelines.fair_play.enrolment import Registry

log = structlog.get_logger()


def freeze(games: Iterable[Game], model: Bundle, registry: Registry) -> bool:
    """`model` is the one in use. Returns whether every profile could be rebuilt without them."""
    held, old = HoldOut.load(registry.folder), 0
    for game in games:
        held.games.add(fingerprint(game))
        old += model.postdates(game)
    held.save(registry.folder)
    log.info("frozen", held_out=len(held.games))
    if old:
        log.warning("the model in use may have seen some already", games=old, cut_off=model.cut_off)
    return _rebuild_profiles(held, registry)


def _rebuild_profiles(held: HoldOut, registry: Registry) -> bool:
    shelf = registry.shelf

    def tainted(name: str) -> bool:
        return not held.games.isdisjoint(map(fingerprint, shelf.games(name)))

    names = {p.key: p.facts.name for p in shelf.profiles() if tainted(p.facts.name)}
    rebuilt = registry.enroll_all(names, {})
    for name in filter(tainted, names.values()):
        log.warning("deleted a profile that cannot do without held-out games", player=name)
        shelf.delete(name)
    return rebuilt
