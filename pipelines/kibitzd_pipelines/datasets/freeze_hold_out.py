"""Adds games to the hold-out, and takes them out of the profiles that have them."""

from collections.abc import Iterable

import structlog

from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.datasets.splits import HoldOut, fingerprint
from kibitzd_pipelines.fair_play.enrolment import Enroller

log = structlog.get_logger()


def freeze(games: Iterable[Game], model: ModelBundle, enroller: Enroller) -> bool:
    """`model` is the one in use. Returns whether every profile could be rebuilt without them."""
    held, old = HoldOut.load(enroller.folder), 0
    for game in games:
        held.games.add(fingerprint(game))
        old += model.may_have_seen(game)
    held.save(enroller.folder)
    log.info("frozen", held_out=len(held.games))
    if old:
        log.warning("the model in use may have seen some already", games=old, cut_off=model.cut_off)
    return _rebuild_profiles(held, enroller)


def _rebuild_profiles(held: HoldOut, enroller: Enroller) -> bool:
    profile_store = enroller.profile_store

    def tainted(name: str) -> bool:
        return not held.games.isdisjoint(map(fingerprint, profile_store.games(name)))

    names = {p.key: p.metadata.name for p in profile_store.profiles() if tainted(p.metadata.name)}
    rebuilt = enroller.enroll_all(names, {})
    for name in filter(tainted, names.values()):
        log.warning("deleted a profile that cannot do without held-out games", player=name)
        profile_store.delete(name)
    return rebuilt
