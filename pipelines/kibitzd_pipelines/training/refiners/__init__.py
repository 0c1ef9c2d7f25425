"""Fits the models that combine a network's forecasts with the engine's searches."""
