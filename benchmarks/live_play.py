"""Live play: how soon predictions come, what they cost, and what overload and time do."""

import asyncio

import numpy as np
from daemon_process import rigged
from live_games import Crowd

GAMES, MOVES_PER_S = 2000, 500
_STAGES = ("tracking", "predicting", "wording", "storing", "showing")


def spread(late_s):
    median, slow, worst = 1000 * np.quantile(late_s, (0.5, 0.99, 1))
    return f"median {median:.1f} ms, 99% in {slow:.1f} ms, worst {worst:.0f} ms of {len(late_s):,}"


async def _seated(rig, games, boards):
    await (crowd := Crowd(rig, games)).seat(boards)
    await rig.hears(crowd.moves)
    return crowd


async def _settled(rig, *crowds):
    await rig.hears(sent := sum(crowd.moves for crowd in crowds))
    return f"{sent - rig.counts['move']} of {sent:,} moves lost"


async def one_game(games):
    async with rigged(engine=False) as rig:
        crowd = await _seated(rig, games, 1)
        await crowd.play(10, 50, evenly=True)
        lost = await _settled(rig, crowd)
        print(f"one game: {spread(rig.late_s['intuition'])}; {lost}")


async def many_games(games, seconds=60):
    async with rigged(engine=False) as rig:
        idle_mb = rig.memory_mb()
        crowd = await _seated(rig, games, GAMES)
        before, seated = await rig.metrics(), crowd.moves
        await crowd.play(MOVES_PER_S, seconds)
        lost, after = await _settled(rig, crowd), await rig.metrics()
        print(
            f"{GAMES:,} games at {MOVES_PER_S} moves/s: {spread(rig.late_s['intuition'])}; {lost}"
        )
        print(f"  {rig.memory_mb() - idle_mb:.0f} MB above the idle {idle_mb:.0f}")
        print(f"  {costs(before, after, crowd.moves - seated)}")


async def flat_out(games):
    """The same path as fast as it will go, where batches are full."""
    async with rigged(engine=False) as rig:
        crowd = await _seated(rig, games, GAMES // 4)
        before, seated, loop = await rig.metrics(), crowd.moves, asyncio.get_running_loop()
        began = loop.time()
        while loop.time() < began + 20:
            await crowd.play(1e6, 2e-4, evenly=True)
            while crowd.moves - rig.counts["move"] > 1000:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        lost, moves = await _settled(rig, crowd), crowd.moves - seated
        print(f"streams, flat out: {moves / (loop.time() - began):,.0f} moves/s; {lost}")
        print(f"  {costs(before, await rig.metrics(), moves)}")


def costs(before, after, moves):
    def each(name):
        return 1e6 * (after[name] - before[name]) / moves

    stages = {stage: each(f"busy_seconds_total_{stage}") for stage in _STAGES}
    stages["the rest"] = each("process_cpu_seconds_total") - sum(stages.values())
    return "processor time a move, in µs: " + ", ".join(f"{k} {v:.0f}" for k, v in stages.items())


async def overload(games, seconds=60):
    async with rigged() as rig:
        crowd = await _seated(rig, games, 100)
        before = await rig.metrics()
        await crowd.play(120, 10)
        capacity = ((await rig.metrics())["searches_total"] - before["searches_total"]) / 10
        await crowd.seat(GAMES // 2 - 100)
        await (featured := Crowd(rig, games[::-1], featured=True)).seat(5)
        await _settled(rig, crowd, featured)
        before = await rig.metrics()
        await asyncio.gather(
            crowd.play(10 * capacity, seconds), featured.play(2.5, seconds, "refined", evenly=True)
        )
        lost, after = await _settled(rig, crowd, featured), await rig.metrics()
        await asyncio.sleep(2)
        searched, shed = (after[name] - before[name] for name in ("searches_total", "shed_total"))
        unrefined = sum(stage == "refined" for *_, stage in rig.awaited)
        print(f"an engine that manages {capacity:.0f} positions/s, given ten times that: {lost}")
        print(f"  {searched:,.0f} searched and {shed:,.0f} shed")
        print(f"  intuition: {spread(rig.late_s['intuition'])}")
        print(f"  five featured games, refined: {spread(rig.late_s['refined'])}; {unrefined} never")


async def soak(games, minutes=30, boards=GAMES, moves_per_s=MOVES_PER_S):
    # A small journal, so that it is trimmed for most of the time.
    async with rigged(engine=False, journal_mb=200) as rig:
        idle_blocks = (await rig.metrics())["allocated_blocks"]
        crowd, longest_s, longest_gc_s = await _seated(rig, games, boards), 0, 0
        for part in range(1, 11):
            await crowd.play(moves_per_s, 6 * minutes)
            late_s, metrics = rig.late_s.pop("intuition"), await rig.metrics()
            longest_s = max(longest_s, *late_s)
            longest_gc_s = max(longest_gc_s, gc_s := metrics["longest_gc_seconds"])
            print(
                f"soak, minute {part * minutes / 10:g}: {rig.memory_mb():.0f} MB, "
                f"{metrics['allocated_blocks'] - idle_blocks:+,.0f} blocks, "
                f"{rig.counts['game_ended']:,} games ended; {spread(late_s)}; "
                f"longest collection {1000 * gc_s:.0f} ms",
                flush=True,
            )
        lost = await _settled(rig, crowd)
        longest_s = max([longest_s, *rig.late_s["intuition"]])
        print(
            f"  longest wait {1000 * longest_s:.0f} ms (the limit is 250), "
            f"longest collection {1000 * longest_gc_s:.0f} ms of processor time; {lost}"
        )
