"""What ten times the usual file, journal and roster cost, beyond what the least of each does."""

from replay_speed import GAMES, among, enrol, replay, run, scratch

ROSTER = 40


def of_file_and_journal(games):
    def costs(count):
        with scratch() as folder:
            return {
                "replaying a file": replay(folder, games[:count], "--no-engine"),
                "starting on its journal": replay(folder, games[-1:], "--no-engine"),
                "printing its journal": run(folder, "events"),
                "exporting its archive": run(folder, "export", folder / "export"),
            }

    _compare("games", (1, GAMES, 10 * GAMES), costs)


def of_roster(games):
    def costs(players):
        with scratch() as folder:
            return {
                "enrolling a roster": enrol(folder, players, games),
                "replaying with it": replay(folder, among(players, games[:GAMES]), "--no-engine"),
            }

    _compare("players", (2, ROSTER, 10 * ROSTER), costs)


def _compare(unit, sizes, costs):
    least, *larger = map(costs, sizes)
    for task, base in least.items():
        more = (
            f"{size:,}: {cost[task].seconds - base.seconds:+.1f} s, "
            f"{cost[task].peak_mb - base.peak_mb:+.0f} MB"
            for size, cost in zip(sizes[1:], larger, strict=True)
        )
        first = f"{unit} {sizes[0]}: {base.seconds:.1f} s, {base.peak_mb:.0f} MB"
        print(f"{task}, {first}; {'; '.join(more)}")
