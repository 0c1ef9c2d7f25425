from argparse import ArgumentParser

SUMMARY = "check the data folder, and rebuild damaged files from what can still be read"


def add_arguments(_parser: ArgumentParser) -> None:
    """It has only the general flags."""
