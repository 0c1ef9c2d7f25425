"""The daemon's end of a shadow model's process."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from kibitzd.config import Settings
from kibitzd.shadows import protocol
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.predictors.protocol import Forecast

ANSWER_TIMEOUT_S = 30


class ShadowProcess:
    """A process of its own cannot hold the daemon's GIL, or take the daemon down as it crashes.

    Any failure raises `ModelError`. If the process died or hung, it is then no longer `running`.
    """

    def __init__(self, spec: str, settings: Settings) -> None:
        self._arguments = spec, settings.device, str(settings.heads_folder), settings.log_format
        self._process: asyncio.subprocess.Process | None = None
        self.running = False  # It has loaded its model, and can be asked.

    async def start(self) -> protocol.Ready:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kibitzd.shadows.worker", *self._arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # So that Ctrl-C reaches only the daemon.
        )
        try:
            ready = await self._ask(b"", timeout_s=None)  # It may have weights to download.
        except BaseException:
            await self.stop()
            raise
        assert isinstance(ready, protocol.Ready)
        self.running = True
        return ready

    async def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        request = protocol.encode([StoredGame.of(game.cut(plies)) for game, plies in turns])
        answers = await self._ask(request, ANSWER_TIMEOUT_S)
        assert isinstance(answers, protocol.Answers)
        return [packed.forecast() for packed in answers.forecasts]

    async def stop(self) -> None:
        if process := self._process:
            self._process, self.running = None, False
            with suppress(ProcessLookupError):
                if hasattr(os, "killpg") and process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # With any workers that it started.
                else:
                    process.kill()
            await process.wait()

    async def _ask(self, request: bytes, timeout_s: float | None) -> protocol.Reply:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            async with asyncio.timeout(timeout_s):
                process.stdin.write(request)
                length = await process.stdout.readexactly(protocol.LENGTH_BYTES)
                body = await process.stdout.readexactly(int.from_bytes(length))
            reply: protocol.Reply = protocol.decode_reply(body)
        except TimeoutError:
            await self.stop()
            raise ModelError(f"it gave no answer in {timeout_s} seconds") from None
        except (asyncio.IncompleteReadError, msgspec.DecodeError):
            await self.stop()
            raise ModelError(f"its process ended with status {process.returncode}") from None
        if isinstance(reply, protocol.Failure):
            raise ModelError(reply.cause)
        return reply
