"""Live play: how soon predictions come, what they cost, and what overload and time do."""

import asyncio

import numpy as np
from daemon_process import running_daemon
from live_games import LiveGames

GAMES, MOVES_PER_S = 2000, 500
_STAGES = ("tracking", "predicting", "wording", "storing", "showing")


def spread(late_s):
    median, slow, worst = 1000 * np.quantile(late_s, (0.5, 0.99, 1))
    return f"median {median:.1f} ms, 99% in {slow:.1f} ms, worst {worst:.0f} ms of {len(late_s):,}"


async def _started(daemon, games, boards):
    await (live := LiveGames(daemon, games)).start(boards)
    await daemon.wait_for_moves(live.moves)
    return live


async def _count_lost(daemon, *groups):
    await daemon.wait_for_moves(sent := sum(live.moves for live in groups))
    return f"{sent - daemon.counts['move']} of {sent:,} moves lost"


async def one_game(games):
    async with running_daemon(engine=False) as daemon:
        live = await _started(daemon, games, 1)
        await live.play(10, 50, evenly=True)
        lost = await _count_lost(daemon, live)
        print(f"one game: {spread(daemon.late_s['intuition'])}; {lost}")


async def many_games(games, seconds=60):
    async with running_daemon(engine=False) as daemon:
        idle_mb = daemon.memory_mb()
        live = await _started(daemon, games, GAMES)
        before, at_start = await daemon.metrics(), live.moves
        await live.play(MOVES_PER_S, seconds)
        lost, after = await _count_lost(daemon, live), await daemon.metrics()
        delays = spread(daemon.late_s["intuition"])
        print(f"{GAMES:,} games at {MOVES_PER_S} moves/s: {delays}; {lost}")
        print(f"  {daemon.memory_mb() - idle_mb:.0f} MB above the idle {idle_mb:.0f}")
        print(f"  {costs(before, after, live.moves - at_start)}")


async def flat_out(games):
    """The same path as fast as it will go, where batches are full."""
    async with running_daemon(engine=False) as daemon:
        live = await _started(daemon, games, GAMES // 4)
        before, at_start, loop = await daemon.metrics(), live.moves, asyncio.get_running_loop()
        began = loop.time()
        while loop.time() < began + 20:
            await live.play(1e6, 2e-4, evenly=True)
            while live.moves - daemon.counts["move"] > 1000:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        lost, moves = await _count_lost(daemon, live), live.moves - at_start
        print(f"streams, flat out: {moves / (loop.time() - began):,.0f} moves/s; {lost}")
        print(f"  {costs(before, await daemon.metrics(), moves)}")


def costs(before, after, moves):
    def each(name):
        return 1e6 * (after[name] - before[name]) / moves

    stages = {stage: each(f"busy_seconds_total_{stage}") for stage in _STAGES}
    stages["the rest"] = each("process_cpu_seconds_total") - sum(stages.values())
    return "processor time a move, in µs: " + ", ".join(f"{k} {v:.0f}" for k, v in stages.items())


async def overload(games, seconds=60):
    async with running_daemon() as daemon:
        live = await _started(daemon, games, 100)
        before = await daemon.metrics()
        await live.play(120, 10)
        capacity = ((await daemon.metrics())["searches_total"] - before["searches_total"]) / 10
        await live.start(GAMES // 2 - 100)
        await (featured := LiveGames(daemon, games[::-1], featured=True)).start(5)
        await _count_lost(daemon, live, featured)
        before = await daemon.metrics()
        await asyncio.gather(
            live.play(10 * capacity, seconds), featured.play(2.5, seconds, "refined", evenly=True)
        )
        lost, after = await _count_lost(daemon, live, featured), await daemon.metrics()
        await asyncio.sleep(2)
        searched, shed = (after[name] - before[name] for name in ("searches_total", "shed_total"))
        unrefined = sum(stage == "refined" for *_, stage in daemon.awaited)
        print(f"an engine that manages {capacity:.0f} positions/s, given ten times that: {lost}")
        print(f"  {searched:,.0f} searched and {shed:,.0f} shed")
        print(f"  intuition: {spread(daemon.late_s['intuition'])}")
        print(
            f"  five featured games, refined: {spread(daemon.late_s['refined'])}; {unrefined} never"
        )


async def soak(games, minutes=30, boards=GAMES, moves_per_s=MOVES_PER_S):
    # A small journal, so that it is trimmed for most of the time.
    async with running_daemon(engine=False, journal_mb=200) as daemon:
        idle_blocks = (await daemon.metrics())["allocated_blocks"]
        live, longest_s, longest_gc_s = await _started(daemon, games, boards), 0, 0
        for part in range(1, 11):
            await live.play(moves_per_s, 6 * minutes)
            late_s, metrics = daemon.late_s.pop("intuition"), await daemon.metrics()
            longest_s = max(longest_s, *late_s)
            longest_gc_s = max(longest_gc_s, gc_s := metrics["longest_gc_seconds"])
            print(
                f"soak, minute {part * minutes / 10:g}: {daemon.memory_mb():.0f} MB, "
                f"{metrics['allocated_blocks'] - idle_blocks:+,.0f} blocks, "
                f"{daemon.counts['game_ended']:,} games ended; {spread(late_s)}; "
                f"longest collection {1000 * gc_s:.0f} ms",
                flush=True,
            )
        lost = await _count_lost(daemon, live)
        longest_s = max([longest_s, *daemon.late_s["intuition"]])
        print(
            f"  longest wait {1000 * longest_s:.0f} ms (the limit is 250), "
            f"longest collection {1000 * longest_gc_s:.0f} ms of processor time; {lost}"
        )
