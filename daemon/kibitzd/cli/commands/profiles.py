from argparse import Namespace

import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.profile import Profile, ProfileMetadata
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.fair_play.enrolment import Enroller
from kibitzd_pipelines.text_table import text_table

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    profile_store, names = (
        ProfileStore(settings.profiles),
        chosen_names(arguments.names, None, required=False),
    )
    if missing := [name for name in names.values() if not profile_store.path(name).exists()]:
        raise InputError(f"{missing[0]} has no profile; `kibitzd profiles` lists those who have")
    if arguments.action == "delete":
        if not names:
            raise InputError("say whose profile to delete")
        for name in names.values():
            profile_store.delete(name)
            log.info("deleted", player=name)
        return 0

    profile_index = ProfileIndex(profile_store.profiles())
    chosen = [profile for profile in profile_index.profiles if profile.key in names or not names]
    if not chosen:
        log.info("there are no profiles; `kibitzd enroll` makes them")
    if arguments.action == "update":
        return _update(Enroller(settings.folder, profile_store, reference_model()), chosen)
    rows = []
    for profile in chosen:
        nearest = profile_index.nearest(profile.key) if names else []
        if arguments.json:
            listing = msgspec.structs.asdict(profile.metadata) | {"nearest": dict(nearest)}
            print(msgspec.json.encode(listing).decode())
        else:
            rows.append(_cells(profile.metadata, nearest))
    for line in text_table(rows, align="<><"):
        print(line)
    return 0


def _update(enroller: Enroller, profiles: list[Profile]) -> int:
    games = {profile.key: enroller.archived(profile.metadata.name) for profile in profiles}
    stale = {p.key: p.metadata.name for p in profiles if enroller.would_change(p, games[p.key])}
    log.info(
        "adding the archive's games", profiles=len(stale), up_to_date=len(profiles) - len(stale)
    )
    return int(not enroller.enroll_all(stale, games))


def _cells(metadata: ProfileMetadata, nearest: list[tuple[str, float]]) -> list[str]:
    notes = [", ".join(f"{games} {speed}" for speed, games in metadata.speeds.items())]
    notes += [f"{metadata.first_date} to {metadata.last_date}"] * bool(metadata.first_date)
    notes += ["fine-tuned"] * metadata.fine_tuned
    notes += ["nearest in style: " + ", ".join(name for name, _ in nearest)] * bool(nearest)
    return [printable(metadata.name), f"{metadata.games} games", printable("; ".join(notes))]
