"""Shares the false alerts that a reviewer will accept among the players of a roster."""

from typing import get_args

from kibitzd.config import Settings
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_pipelines.events import EvidenceKind
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, MAX_RATE


def false_alarm_rate(settings: Settings, players: int | None = None) -> float:
    """For each player and kind. `players` is the roster's size, if the settings do not give it."""
    if settings.alert_budget is None:
        return DEFAULT_RATE
    listed = len(chosen_names([], settings.players, required=False))
    if not (size := settings.roster_size or players or listed):
        raise InputError("--alert-budget is shared by a roster; give --players or --roster-size")
    return min(MAX_RATE, settings.alert_budget / (len(get_args(EvidenceKind)) * size))
