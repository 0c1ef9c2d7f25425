"""A shadow model's process: `python -m kibitzd.shadows.worker MODEL DEVICE HEADS LOG_FORMAT`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import torch

from kibitzd.runtime.logs import configure_logs
from kibitzd.shadows import protocol
from kibitzd_models.errors import KibitzError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.registry import load_model

# Below the daemon and its engines, but not so far that endless deepening would starve it.
_NICENESS = 10


def main(spec: str, device: str, heads: str, log_format: str) -> None:
    requests, replies = _take_over_pipes()
    configure_logs(log_format)
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)

    def send(reply: protocol.Reply) -> None:
        replies.write(protocol.encode(reply))
        replies.flush()

    try:
        # Without the fallback, which would pass off the bundled model's think times as its own.
        bundle = replace(load_model(spec, device, Path(heads)), fallback=None)
        bundle.warm_up()
    except KibitzError as error:
        send(protocol.Failure(str(error)))
        return
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    send(protocol.Ready(bundle.name, bundle.cut_off))
    while length := requests.read(protocol.LENGTH_BYTES):
        send(_answer(bundle, protocol.decode_request(requests.read(int.from_bytes(length)))))


def _take_over_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Then neither a plug-in nor a program that it starts can read a request or spoil a reply."""
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return requests, replies


def _answer(bundle: ModelBundle, request: protocol.Request) -> protocol.Reply:
    turns = [Turn(game := stored.game(), len(game.moves)) for stored in request]
    try:
        return protocol.Answers(list(map(protocol.PackedForecast.of, bundle.predict(turns))))
    except KibitzError as error:
        return protocol.Failure(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
