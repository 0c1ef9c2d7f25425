"""The deeper search that a move gets before it is marked as an error.

It searches one line before the move and one after it, which goes far deeper than several lines do
for the same nodes.
"""

from typing import NamedTuple

from kibitzd_models.engine.judgement import (
    BLUNDER,
    INACCURACY,
    MISTAKE,
    MoveJudgement,
    compare,
    judge,
    reached_line,
    verdict_for,
)
from kibitzd_models.engine.ladder import DEEP_NODES
from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.rules.sacrifice import offer_of


class Budget(NamedTuple):
    """The next one is spent too if the loss in win chance lies between these two."""

    nodes: int
    cleared_loss: float = 0
    plain_loss: float = 1


class Confirmation(NamedTuple):
    # A search of several lines misses many errors, so this can be less than an inaccuracy.
    suspect_loss: float
    budgets: tuple[Budget, ...]


# Online games have four times as many errors, and each gets less.
_ONLINE = Confirmation(0.04, (Budget(12_000, 0.04, 0.2), Budget(50_000)))
_CLASSICAL = Confirmation(
    INACCURACY,
    (
        Budget(160_000, INACCURACY, BLUNDER),
        Budget(DEEP_NODES, MISTAKE, 0.13),  # Only a narrow mistake is worth the last.
        Budget(4 * DEEP_NODES),
    ),
)
# Short searches miss errors most often where one side is better but not yet winning.
_ADVANTAGE = Confirmation(0.02, (Budget(160_000, 0.03, BLUNDER), *_CLASSICAL.budgets[1:]))
_BETTER_CHANCE, _WINNING_CHANCE = 0.6, 0.75
_DEEP = Confirmation(0.015, (Budget(DEEP_NODES, 0.02, BLUNDER), Budget(4 * DEEP_NODES)))
# If a step sees this much of a loss, one more search of the same size cannot clear the move.
_DISPUTED_LOSS = 0.04
_CONCLUSIVE_NODES = 10_000_000


def is_deep_enough(turn: Turn, step_nodes: int) -> bool:
    """Whether steps of this size judge a move better than confirming its first searches does."""
    return step_nodes >= (DEEP_NODES if turn.classical else 2 * _ONLINE.budgets[-1].nodes)


def plan_confirmation(
    turn: Turn, before: Search, after: Search, step_nodes: int = 0
) -> tuple[Budget, ...]:
    """Empty if the judgement of these searches stands. They are as for `judge`."""
    if step_nodes >= _CONCLUSIVE_NODES:
        return ()
    reached = reached_line(turn, after)
    own = next((line for line in before[-1] if line.uci == turn.played), reached)
    rival = max((line.chance for line in before[-1] if line.uci != turn.played), default=0)
    lost = rival - min(own.chance, reached.chance)
    if step_nodes:
        first, last = _DEEP.budgets
        deeper = [last] if last.nodes > step_nodes >= first.nodes else []
        cleared_loss = first.cleared_loss if lost < _DISPUTED_LOSS else 0
        plan = _DEEP._replace(budgets=(Budget(step_nodes, cleared_loss, first.plain_loss), *deeper))
    else:
        plan = _classical_plan(before[-1][0], reached) if turn.classical else _ONLINE
    return plan.budgets if lost >= plan.suspect_loss else ()


def judge_and_confirm(
    turn: Turn, before: Search, after: Search, searcher: Searcher, step_nodes: int = 0
) -> MoveJudgement:
    judgement, best_uci = judge(turn, before, after, step_nodes), before[-1][0].uci
    for budget in plan_confirmation(turn, before, after, step_nodes):
        judgement = confirm(turn, budget.nodes, searcher)
        lost, agreed = judgement.win_chance_lost, judgement.best_uci == best_uci
        # A sound sacrifice looks like a plain blunder until the search is deep enough.
        plain = lost >= budget.plain_loss and agreed and not offer_of(turn, turn.played).sacrifice
        if plain or lost < budget.cleared_loss:
            break
        best_uci = judgement.best_uci
    narrow = INACCURACY <= judgement.win_chance_lost < BLUNDER
    if narrow and judgement.nodes >= DEEP_NODES and not step_nodes:
        return _with_best_move_played(turn, judgement, searcher)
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


def _classical_plan(best: EngineLine, reached: EngineLine) -> Confirmation:
    leader_chance = max(max(line.chance, 1 - line.chance) for line in (best, reached))
    return _ADVANTAGE if _BETTER_CHANCE <= leader_chance < _WINNING_CHANCE else _CLASSICAL


def _with_best_move_played(
    turn: Turn, judgement: MoveJudgement, searcher: Searcher
) -> MoveJudgement:
    """The best of many scores is often too high, so a search after that move gets half the say."""
    game = turn.game.cut(turn.plies).with_move(judgement.best_uci)
    after = searcher(Query.of(Turn(game, turn.plies + 1), Effort(DEEP_NODES, 1)))
    white = game.white_to_move(turn.plies)
    played = judgement.white_chance if white else 1 - judgement.white_chance
    first, second = judgement.win_chance_lost, reached_line(Turn(game, turn.plies), after).chance
    lost = min(first, max(0, (first + second - played) / 2))
    return judgement._replace(win_chance_lost=lost, verdict=verdict_for(lost))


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
