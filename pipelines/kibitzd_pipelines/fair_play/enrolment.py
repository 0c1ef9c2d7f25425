"""Enrols players, keeping out of their profiles the games that must not shape one."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import structlog
import torch

from kibitzd_models.errors import KibitzError, ModelError
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import cores
from kibitzd_models.profiles.builder import MAX_GAMES, build_profile, usable_games
from kibitzd_models.profiles.profile import Profile
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.fair_play.published_alerts import under_alert
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from kibitzd_pipelines.training.fine_tuning import fine_tune

log = structlog.get_logger()


@dataclass(frozen=True)
class Enroller:
    folder: Path
    profile_store: ProfileStore
    reference: ModelBundle
    before: str | None = None  # No game from this day on is added, or kept.
    latest: int | None = None  # how many of the games offered to add
    afresh: bool = False  # whether to forget the games that a profile has
    tuning_on: torch.device | None = None

    def archived(self, name: str) -> list[Game]:
        """The player's games in the archive that a profile can use."""
        with closing(Archive(self.folder)) as archive:
            return self._admitted(name, archive.games(name))

    def would_change(self, profile: Profile, games: list[Game]) -> bool:
        """Whether enrolling these games, from `archived`, would add any to the profile."""
        if all(map(profile.has_seen, games)):
            return False
        try:
            kept = self.profile_store.games(profile.metadata.name)
        except ModelError:
            return True  # Enrolling reports the damage, and goes on with the other players.
        return not all(map(profile.has_seen, self._merged(kept, games)))

    def enroll_all(self, names: Mapping[str, str], games: dict[str, list[Game]]) -> bool:
        """Both are by key. Whether all went well: one who fails is reported, and the rest go on."""

        def enroll(key: str) -> bool:
            try:
                metadata = self.enroll(names[key], games.pop(key, [])).metadata
            except KibitzError as error:
                log.error("not enrolled", cause=str(error))
                return False
            log.info(
                "enrolled", player=metadata.name, games=metadata.games, until=metadata.last_date
            )
            return True

        torch.set_num_threads(1)
        return all(list(in_parallel(enroll, names, cores(), "enrolling", "players")))

    def enroll(self, name: str, games: Iterable[Game]) -> Profile:
        """Adds the games to the player's profile. For any number of threads."""
        kept = [] if self.afresh else self._admitted(name, self.profile_store.games(name))
        usable = self._merged(kept, self._admitted(name, games))
        profile = build_profile(name, usable, self.reference)
        if self.tuning_on and self._tune(name, usable, self.tuning_on):
            profile = replace(
                profile, metadata=msgspec.structs.replace(profile.metadata, fine_tuned=True)
            )
        self.profile_store.put(profile, usable)
        return profile

    def _admitted(self, name: str, games: Iterable[Game]) -> list[Game]:
        offered = list(HoldOut.load(self.folder).without(games))
        with closing(MonitorStore(self.folder)) as monitor_store:
            suspect = under_alert(monitor_store, name)
        allowed = [game for game in offered if not suspect(game)]
        if held := len(offered) - len(allowed):
            log.warning("leaving out games that are under an open alert", player=name, games=held)
        return usable_games(allowed, self.before, MAX_GAMES)

    def _merged(self, kept: list[Game], offered: list[Game]) -> list[Game]:
        return usable_games([*kept, *offered[-(self.latest or MAX_GAMES) :]], latest=MAX_GAMES)

    def _tune(self, name: str, games: list[Game], device: torch.device) -> bool:
        if (outcome := fine_tune(name, games, self.reference, device)) is None:
            log.warning("too few games to fine-tune", player=name)
            return False
        log.info(
            "fine-tuning won, and is kept" if outcome.won else "fine-tuning lost, and is dropped",
            player=name,
            log_loss=round(outcome.log_loss, 4),
            without=round(outcome.adapter_log_loss, 4),
        )
        if outcome.won:
            self.profile_store.put_network(name, outcome.network)
        return outcome.won
