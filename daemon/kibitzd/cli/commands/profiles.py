from argparse import Namespace

import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.index import Lineup
from kibitzd_models.profiles.profile import Facts, Profile
from kibitzd_models.profiles.store import Shelf
from kibitzd_pipelines.fair_play.enrolment import Registry

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    shelf, names = Shelf(settings.profiles), chosen_names(arguments.names, None, required=False)
    if missing := [name for name in names.values() if not shelf.path(name).exists()]:
        raise InputError(f"{missing[0]} has no profile; `kibitzd profiles` lists those who have")
    if arguments.action == "delete":
        if not names:
            raise InputError("say whose profile to delete")
        for name in names.values():
            shelf.delete(name)
            log.info("deleted", player=name)
        return 0

    lineup = Lineup(shelf.profiles())
    chosen = [profile for profile in lineup.profiles if profile.key in names or not names]
    if not chosen:
        log.info("there are no profiles; `kibitzd enroll` makes them")
    if arguments.action == "update":
        return _update(Registry(settings.folder, shelf, reference_model()), chosen)
    for profile in chosen:
        nearest = lineup.nearest(profile.key) if names else []
        listing = msgspec.structs.asdict(profile.facts) | {"nearest": dict(nearest)}
        text = printable(_as_text(profile.facts, nearest))
        print(msgspec.json.encode(listing).decode() if arguments.json else text)
    return 0


def _update(registry: Registry, profiles: list[Profile]) -> int:
    games = {profile.key: registry.archived(profile.facts.name) for profile in profiles}
    stale = {p.key: p.facts.name for p in profiles if registry.would_change(p, games[p.key])}
    log.info(
        "adding the archive's games", profiles=len(stale), up_to_date=len(profiles) - len(stale)
    )
    return int(not registry.enroll_all(stale, games))


def _as_text(facts: Facts, nearest: list[tuple[str, float]]) -> str:
    notes = [", ".join(f"{games} {speed}" for speed, games in facts.speeds.items())]
    notes += [f"{facts.first_date} to {facts.last_date}"] * bool(facts.first_date)
    notes += ["fine-tuned"] * facts.fine_tuned
    notes += ["nearest in style: " + ", ".join(name for name, _ in nearest)] * bool(nearest)
    return f"{facts.name:28}{facts.games:5} games   {'; '.join(notes)}"
