"""Who is in a Lichess team."""

import berserk
import structlog

from kibitzd.sources.http import Refused
from kibitzd.sources.lichess.client import Denied, LichessClient

log = structlog.get_logger()
MAX_MEMBERS = 5000  # Lichess lists no more, the newest first.


async def team_members(lichess: LichessClient, team: str) -> frozenset[str]:
    try:
        members = await _members(lichess, team)
    except Denied as denial:
        raise Refused(f"{denial}. A team that hides its members needs a member's token") from denial
    if len(members) >= MAX_MEMBERS:
        log.warning(
            "Lichess lists only a team's newest members; name any others with --players",
            team=team,
            listed=len(members),
        )
    return members


async def _members(lichess: LichessClient, team: str) -> frozenset[str]:
    def ask(client: berserk.Client) -> frozenset[str]:
        return frozenset(user["id"] for user in client.teams.get_members(team))

    try:
        return await lichess.call(f"the team {team}", ask)
    except Denied:
        if not lichess.has_token:
            raise
    # A token without team:read is turned away even from a list that anyone may read.
    return await lichess.call(f"the team {team}", ask, anonymous=True)
