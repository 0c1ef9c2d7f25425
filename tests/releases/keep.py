"""For `make sample`: keeps this version's public surface, and a data folder as it writes one."""

import asyncio
import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kibitzd import __version__
from kibitzd.tracking.messages import Feed
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import find_stockfish
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut, fingerprint
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue
from kibitzd_pipelines.storage.journal import now
from support.daemon import journalled
from support.games import LEGAL, OPERA, scripted
from support.surface import public_surface
from support.synthetic_players import ANN, CY, earlier, later
from support.web_server import serving, site_settings

HERE = Path(__file__).parent
FEED = Feed("pgn:synthetic.pgn", whole=True)


async def play(folder):
    """A brilliancy after a correction; a stranger on Ann's account; and a game left running.

    Returns the public surface as JSON, as its metrics need a running daemon.
    """
    bundle, mate = reference_model(), scripted(f"{LEGAL} Nxe5 Bxd1 Bxf7+ Ke7 Nd5#", "legal001")
    with closing(EnginePool(find_stockfish(), 1)) as pool:
        async with serving(site_settings(folder), bundle, pool) as site:
            await site.show(scripted("e4 c5", mate.id), 2, FEED)
            for plies in (8, 9, None):
                await site.show(mate, plies, FEED)
    async with serving(site_settings(folder), bundle) as site:
        for number, game in enumerate(later(CY, under="Ann")):
            if not journalled(folder, "alert"):
                await site.show(replace(game, id=f"stranger{number}"), feed=FEED)
        await site.show(scripted(OPERA, "running1", white="Di"), 10, FEED)
        await site.order(feature="running1")
        listed = json.dumps(public_surface(await site.get("/metrics")), indent=1)
    return listed + "\n"


def keep(folder):
    folder.mkdir()  # What a release has kept is never made again.
    games = earlier(ANN)
    ProfileStore(folder / "profiles").put(build_profile("Ann", games, reference_model()), games)
    (HERE / f"{folder.name}.surface.json").write_text(asyncio.run(play(folder)))
    with closing(AnalysisQueue(folder)) as analysis_queue:
        analysis_queue.add(replace(later(CY)[-1], id="awaiting"), now())
        analysis_queue.commit()
    HoldOut(games={fingerprint(later(CY)[0])}).save(folder)
    shutil.copytree(HERE.parents[1] / "configs", folder / "configs")
    for path in (*folder.glob("*.lock"), folder / "tokens.json"):
        path.unlink()


if __name__ == "__main__":
    keep(HERE / __version__)
