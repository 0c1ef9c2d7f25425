"""The deeper search that a move gets before it is marked as an error.

It searches one line before the move and one after it, which goes far deeper than several lines do
for the same nodes.
"""

from typing import NamedTuple

from kibitzd_models.engine.judgement import (
    INACCURACY,
    MISTAKE,
    MoveJudgement,
    compare,
    judge,
    reached_line,
)
from kibitzd_models.engine.ladder import DEEP_NODES
from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.rules.sacrifice import offer_of


class Confirmation(NamedTuple):
    """The losses are in win chance."""

    # A search of several lines misses many errors, so less than an inaccuracy is checked.
    suspect_loss: float
    budgets: tuple[int, ...]
    # The next budget is spent if the loss lies between these two, or the better move is in doubt.
    cleared_loss: float = 0
    plain_loss: float = 1


# Online games have four times as many errors, and each gets less.
_ONLINE = Confirmation(0.04, (12_000, 50_000), cleared_loss=0.04, plain_loss=0.2)
_CLASSICAL = Confirmation(0.03, (32_000, 160_000), cleared_loss=0.03, plain_loss=0.25)
_DEEP = Confirmation(0.02, (DEEP_NODES, 4 * DEEP_NODES), cleared_loss=0.025, plain_loss=0.12)
_CONCLUSIVE_NODES = 10_000_000


def is_deep_enough(turn: Turn, step_nodes: int) -> bool:
    """Whether steps of this size judge a move better than confirming its first searches does."""
    return step_nodes >= (DEEP_NODES if turn.classical else 2 * _ONLINE.budgets[-1])


def plan_confirmation(
    turn: Turn, before: Search, after: Search, step_nodes: int = 0
) -> Confirmation | None:
    """None if the judgement of these searches stands. They are as for `judge`."""
    if step_nodes >= _CONCLUSIVE_NODES:
        return None
    plan = _CLASSICAL if turn.classical else _ONLINE
    if step_nodes:
        deeper = (nodes for nodes in _DEEP.budgets if nodes > step_nodes >= DEEP_NODES)
        plan = _DEEP._replace(budgets=(step_nodes, *deeper))
    reached = reached_line(turn, after)
    own = next((line for line in before[-1] if line.uci == turn.played), reached)
    rival = max((line.chance for line in before[-1] if line.uci != turn.played), default=0)
    return plan if rival - min(own.chance, reached.chance) >= plan.suspect_loss else None


def judge_and_confirm(
    turn: Turn, before: Search, after: Search, searcher: Searcher, step_nodes: int = 0
) -> MoveJudgement:
    if not (plan := plan_confirmation(turn, before, after, step_nodes)):
        return judge(turn, before, after, step_nodes)
    # A sound sacrifice looks like a plain blunder until the search is deep enough.
    plain_loss = 1 if offer_of(turn, turn.played).sacrifice else plan.plain_loss
    for nodes in plan.budgets:
        judgement = confirm(turn, nodes, searcher)
        lost, agreed = judgement.win_chance_lost, judgement.best_uci == before[-1][0].uci
        if lost < plan.cleared_loss or (lost >= plain_loss and agreed):
            break
    return judgement


def confirm(turn: Turn, nodes: int, searcher: Searcher) -> MoveJudgement:
    best = searcher(Query.of(turn, Effort(nodes, 1)))[-1][0]
    if best.uci == turn.played:
        # Once the move is made, a mate that it begins is one move nearer.
        reached = best._replace(mover_cp=best.mover_cp + ((best.mate or 0) > 0))
        return compare(turn, reached, best, [], nodes, confirmed=True)
    after = searcher(Query.of(Turn(turn.game, turn.plies + 1), Effort(nodes, 1)))
    reached = reached_line(turn, after)
    if after and best.chance - reached.chance >= INACCURACY:
        reached = _past_the_refutation(turn, reached, after[-1][0].uci, nodes, searcher)
    return compare(turn, reached, reached, [best], nodes, confirmed=True)


def _past_the_refutation(
    turn: Turn, reached: EngineLine, reply: str, nodes: int, searcher: Searcher
) -> EngineLine:
    """Scores the move again if the reply that was to refute it has a strong answer.

    Stockfish prunes moves such as a queen sacrifice inside its tree, but never at the root.
    """
    game, plies = turn.game.cut(turn.plies + 1).with_move(reply), turn.plies + 1
    answers = searcher(answering := Query.of(Turn(game, plies + 1)))
    if not answers or answers[-1][0].chance - reached.chance < MISTAKE:
        return reached
    effort = Effort(nodes, 1)
    answer = searcher(answering.probe([answers[-1][0].uci], effort))[-1][0]
    if answer.chance - reached.chance < MISTAKE:
        return reached
    scores = [answer.mover_cp]
    if others := {move.uci() for move in game.board(plies).legal_moves} - {reply}:
        scores.append(-searcher(Query.of(Turn(game, plies)).probe(others, effort))[-1][0].mover_cp)
    return reached._replace(mover_cp=min(scores))
