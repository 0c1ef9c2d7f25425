import asyncio
from contextlib import closing

import pytest

from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import Query
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn
from support.games import game_of, random_script
from support.web_server import serving, site_settings


async def test_health_is_degraded_while_every_prediction_fails(tmp_path, bundle, monkeypatch, logs):
    def broken(*_arguments, **_options):
        raise RuntimeError("out of memory")

    async with serving(site_settings(tmp_path), bundle) as site:
        with monkeypatch.context() as patch:
            patch.setattr(type(bundle), "predict", broken)
            await site.show(random_script(1), 0)
            assert (await site.request("/healthz"))[0] == 200  # It may be that one position.
            await site.show(random_script(1), 4)
        status, health = await site.request("/healthz")
        assert status == 503
        assert health["problems"] == ["Predictions are failing: RuntimeError: out of memory"]
        assert "out of memory" not in str(await site.request("/healthz", None))
        await site.show(random_script(1), 5)
        assert (await site.get("/healthz"))["predictions"]["failed"] == 5
        assert "kibitzd_failed_predictions_total 5.0" in await site.get("/metrics")


async def test_health_is_degraded_while_every_search_fails(tmp_path, bundle, logs):
    (engine := tmp_path / "engine").write_text(
        "#!/bin/sh\nwhile read word rest; do case $word in\n"
        'uci) echo "id name Dying"; echo uciok;; isready) echo readyok;; go) exit;; esac; done\n'
    )
    engine.chmod(0o755)
    game = game_of(random_script(1).pgn())
    with closing(EnginePool(str(engine), 1)) as pool:
        async with serving(site_settings(tmp_path / "data"), bundle, pool) as site:
            for plies in range(3):
                with pytest.raises(EngineError):
                    await asyncio.to_thread(pool.search, Query.of(Turn(game, plies)))
            status, health = await site.request("/healthz", None)
    assert (status, health["problems"]) == (503, ["Engine searches are failing"])
    assert health["searches"]["failed"] == 3 and health["engine_restarts"] >= 3
