"""Keeps the profiles of a profile store loaded, and applies them to batches of forecasts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import structlog
import torch
from cachetools import LRUCache

from kibitzd_models.errors import KibitzError, ModelError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast, Shortlist
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.profiles.builder import rebuild_profile
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.profile import Profile
from kibitzd_models.profiles.store import ProfileStore

log = structlog.get_logger()
_NETWORKS_KEPT = 16


class PersonalForecast(NamedTuple):
    forecast: Forecast
    reference: Forecast  # what the reference model expects of anyone; it owns its arrays


class Personalizer:
    """`refresh` may run in one thread while another uses the rest."""

    def __init__(self, profile_store: ProfileStore, reference: ModelBundle) -> None:
        self.reference = reference
        self.profile_index = ProfileIndex()
        self._profile_store = profile_store
        self._loaded: dict[tuple[Path, int], Profile | None] = {}
        self._tuned = LRUCache[int, tuple[Profile, ModelBundle | None]](_NETWORKS_KEPT)

    def refresh(self) -> bool:
        """Whether any profile had been added, changed or deleted."""
        if (stamps := list(self._profile_store.stamps().items())) == list(self._loaded):
            return False
        self._loaded = {
            s: self._loaded[s] if s in self._loaded else self._read(s[0]) for s in stamps
        }
        self.profile_index = ProfileIndex(filter(None, self._loaded.values()))
        return True

    def personalize(
        self, bundle: ModelBundle, turns: Sequence[Turn], forecasts: Sequence[Forecast]
    ) -> dict[int, PersonalForecast]:
        """For those turns, by index, at which an enrolled player is to move."""
        if not (profile_index := self.profile_index):
            return {}
        profiles = {
            i: p for i, turn in enumerate(turns) if (p := profile_index.get(turn.mover.key))
        }
        native = bundle.network_version == self.reference.network_version
        usual = [forecasts[i] for i in profiles]
        if not native:
            usual = self.reference.predict([turns[i] for i in profiles])
        tuned = self._fine_tuned(turns, profiles) if native else {}
        personal = {}
        for (index, profile), anyone in zip(profiles.items(), usual, strict=True):
            assert anyone.shortlist
            start = (tuned[index], None) if index in tuned else (forecasts[index], anyone.shortlist)
            kept = anyone._replace(shortlist=Shortlist(*(part.copy() for part in anyone.shortlist)))
            personal[index] = PersonalForecast(profile.personalize(turns[index], *start), kept)
        return personal

    def _fine_tuned(
        self, turns: Sequence[Turn], profiles: dict[int, Profile]
    ) -> dict[int, Forecast]:
        by_player = defaultdict(list)
        for index, profile in profiles.items():
            if profile.metadata.fine_tuned:
                by_player[profile.key].append(index)
        forecasts: dict[int, Forecast] = {}
        for rows in by_player.values():
            if own := self._network(profiles[rows[0]]):
                forecasts.update(zip(rows, own.predict([turns[row] for row in rows]), strict=True))
        return forecasts

    def _network(self, profile: Profile) -> ModelBundle | None:
        if id(profile) not in self._tuned:  # The entry holds the profile, so its id stays its own.
            reference, own = self.reference, None
            try:
                network = self._profile_store.network(
                    profile.metadata.name, reference.scorer.network.shape
                )
                scorer = Scorer(ScorerWeights(network, reference.book), torch.device("cpu"))
                own = replace(reference, predictor=scorer)
            except ModelError as error:
                log.warning("going on without a fine-tuned network", cause=str(error))
            self._tuned[id(profile)] = profile, own
        return self._tuned[id(profile)][1]

    def _read(self, path: Path) -> Profile | None:
        profile, reference = self._profile_store.read_or_warn(path), self.reference
        if profile is None or profile.metadata.network == reference.network_version:
            return profile
        name = profile.metadata.name
        log.info("rebuilding a profile that was made with another network", player=name)
        try:
            games = self._profile_store.games(name)
            self._profile_store.put(rebuilt := rebuild_profile(profile, games, reference), games)
        except (KibitzError, OSError) as error:
            log.warning("skipping a profile", player=name, cause=str(error))
            return None
        if rebuilt.metadata.awaits_tuning:
            log.warning("a profile needs fine-tuning again", player=name, fix="run `kibitzd refit`")
        return rebuilt


def load_profile_index(profile_store: ProfileStore, reference: ModelBundle) -> ProfileIndex:
    (personalizer := Personalizer(profile_store, reference)).refresh()
    return personalizer.profile_index
