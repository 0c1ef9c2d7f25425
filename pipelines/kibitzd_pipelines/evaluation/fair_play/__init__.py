"""Measures profiles and alerts on a roster of real players, and sets the alerts' thresholds.

roster       reads the roster, and runs each player through the next two
hearings     the profile's side: identification, identity evidence and gain in prediction
screenings   the engine's side: assistance evidence, as played and with synthetic help
thresholds   fits norms to honest players' evidence, and tries them on the other half
findings     turns all players' results into figures with intervals
report       gathers the figures, the norms and the trial on bots, and prints them
"""
