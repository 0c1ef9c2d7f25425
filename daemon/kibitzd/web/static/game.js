// One game in full. It follows the play until the reader steps back or tries a move.

import { request } from "./api.js";
import { Chessboard } from "./chessboard.js";
import { EvalBar, Nameplate, endingText, warnings } from "./components.js";
import { html, render, setText } from "./dom.js";
import { movesAfter } from "./feed.js";
import { Forecast, flagNote } from "./forecast.js";
import { clock, duration, joined, numbered, sideToMove } from "./format.js";
import { Graph } from "./graph.js";
import { command, toast } from "./header.js";
import { MoveInput } from "./move-input.js";
import { MoveList } from "./move-list.js";
import { recapContent } from "./recap.js";
import { WhatIf } from "./what-if.js";

const RETRY_MS = 1000;

export class GameView {
  #board = new Chessboard({ coordinates: true });
  #input = new MoveInput(this.#board, () => this.#position?.legal ?? [], (uci) => this.#tryMove(uci));
  #evalBar = new EvalBar();
  #plates = [new Nameplate("black"), new Nameplate("white")];
  #heading = html("h1");
  #opening = html("p.opening");
  #caveats = html("p.caveats");
  #warnings = html("p.warning");
  #actions = html("div.actions");
  #steps = html("div.steps");
  #variation = html("div.variation");
  #forecast = new Forecast((uci) => this.#tryMove(uci));
  #remarks = html("div.remarks");
  #recap = html("section.panel.recap");
  #moveList = new MoveList((plies) => this.#goTo(plies));
  #graph = new Graph((plies) => this.#goTo(plies));

  #game = null;
  #loadedState = null; // the feed's state of the game when it was last loaded
  #loading = false;
  #plies = null; // null follows the play
  #whatIf = null;
  #position = null; // the one on screen

  constructor(feed, id) {
    Object.assign(this, { feed, id });
    const [black, white] = this.#plates.map((plate) => plate.element);
    const titles = html("div", null, this.#heading, html("div.subtitles", null, this.#opening, this.#caveats, this.#warnings));
    const board = html("div.board-frame", null, this.#evalBar.element, this.#board.element);
    this.element = html(
      "div.game.empty",
      null,
      html("header", null, titles, this.#actions),
      html("div.board-column", null, black, board, white, this.#steps),
      html("div.analysis-column", null, this.#variation, this.#recap, this.#forecast.element, this.#remarks),
      this.#moveList.element,
      this.#graph.element,
    );
  }

  close() {
    this.#whatIf?.cancel();
  }

  draw() {
    const state = this.feed.games.get(this.id);
    if (state && state !== this.#loadedState) this.#load(state);
    if (!state && this.feed.connected) {
      setText(this.#heading, "This game is not being followed");
      this.#game = null;
    }
    this.element.classList.toggle("empty", !this.#game);
    this.#drawActions();
    if (!this.#game) return;
    this.#drawTitles();
    this.#drawPosition();
  }

  /** Says whether the key means anything here. */
  handleKey(key) {
    const actions = {
      ArrowLeft: () => this.#stepBack(),
      ArrowRight: () => this.#stepForward(),
      Home: () => this.#goTo(0),
      End: () => this.#goTo(Infinity),
      Escape: () => this.#goTo(Infinity),
    };
    if (this.#game) actions[key]?.();
    return key in actions;
  }

  async #load(state) {
    if (this.#loading) return;
    this.#loading = true;
    try {
      this.#game = await request(`/api/game-view/${encodeURIComponent(this.id)}`);
      this.#loadedState = state;
    } catch {
      // The header says that the daemon has gone.
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#loading = false;
    if (this.#plies >= this.#game?.history.length) this.#plies = null;
    if (this.element.isConnected) this.draw();
  }

  get #shownPlies() {
    return Math.min(this.#whatIf?.ply ?? this.#plies ?? Infinity, this.#game.history.length);
  }

  #goTo(plies) {
    this.#whatIf?.cancel();
    this.#whatIf = null;
    this.#plies = plies >= this.#game.history.length ? null : Math.max(0, plies);
    this.draw();
  }

  #stepBack() {
    const moves = this.#whatIf?.moves;
    if (moves?.length > 1) this.#whatIf.setMoves(moves.slice(0, -1));
    else this.#goTo(this.#shownPlies - (moves ? 0 : 1));
  }

  /** In a what-if line, the next move is the likeliest. */
  #stepForward() {
    const likeliest = this.#position.prediction?.moves[0];
    if (!this.#whatIf) this.#goTo(this.#shownPlies + 1);
    else if (likeliest) this.#tryMove(likeliest.uci);
  }

  #tryMove(uci) {
    if (this.#whatIf && !this.#whatIf.isCurrent) return;
    const onError = (error) => {
      toast(`No answer to the what-if: ${error.message}.`, { failed: true });
      this.#goTo(this.#shownPlies);
    };
    const start = { game: this.id, ply: this.#shownPlies, fen: this.#position.fen };
    this.#whatIf ??= new WhatIf(start, () => this.draw(), onError);
    this.#whatIf.setMoves([...this.#whatIf.moves, uci]);
  }

  #livePosition() {
    const game = this.#game;
    return {
      fen: game.fen,
      last: game.last?.uci,
      title: endingText(game) || `${game[game.turn].name} to move`,
      prediction: game.prediction,
      engine: game.engine,
      flags: [...game.prospects, ...game.history.slice(-2).reverse().flatMap((move) => move.flags.filter(isAboutMovePlayed))],
      legal: game.legal,
      time: { thoughtS: this.feed.thoughtS(game), atLeast: game.joined_during_think },
    };
  }

  #pastPosition(plies) {
    const game = this.#game;
    const [before, next] = [game.history[plies - 1], game.history[plies]];
    const fen = before?.fen ?? game.start_fen;
    const [moving, waiting] = [2, 1].map((back) => game.history[plies - back]?.clock_s ?? null);
    const found = next.flags.some(isAboutMovePlayed);
    return {
      fen,
      last: before?.uci,
      title: `${game[sideToMove(fen)].name} played ${next.san}${next.mark}`,
      prediction: next.prediction,
      engine: next.engine,
      played: { uci: next.uci, san: next.san, p: next.p, white_cp: next.white_cp, white_mate: next.white_mate },
      flags: [...next.flags.filter((flag) => !found || flag.type !== "opportunity"), ...(before?.flags.filter(isAboutMovePlayed) ?? [])],
      legal: next.legal,
      time: { tookS: next.think_s },
      clocks: sideToMove(fen) === "white" ? { white: moving, black: waiting } : { white: waiting, black: moving },
    };
  }

  #whatIfPosition(position) {
    const mover = this.#game[sideToMove(position.fen)].name;
    return { ...position, last: position.moves.at(-1), title: position.ending ?? `${mover} would play`, flags: [], time: {} };
  }

  #drawPosition() {
    const [game, plies, variation] = [this.#game, this.#shownPlies, this.#whatIf?.position];
    const isLive = !variation && plies === game.history.length;
    const position = variation ? this.#whatIfPosition(variation) : isLive ? this.#livePosition() : this.#pastPosition(plies);
    const { fen, last, prediction, engine, time, clocks } = (this.#position = position);

    this.element.dataset.mode = variation ? "what-if" : isLive ? "live" : "past";
    this.#board.show({ fen, last, moves: movesAfter(prediction, time.thoughtS ?? null), engine: engine?.uci });
    this.#input.update();
    this.#evalBar.show(engine);
    for (const plate of this.#plates) {
      const left = clocks?.[plate.colour];
      if (isLive) plate.showLive(this.feed, game);
      else plate.show(game[plate.colour], left === null ? "" : clock(left), sideToMove(fen) === plate.colour);
    }
    this.#forecast.show({ ...position, pickable: this.feed.isOperator });
    this.#recap.hidden = !(isLive && game.recap);
    this.#forecast.element.hidden = !this.#recap.hidden;
    if (game.recap) render(this.#recap, [game.recap, game.result, game.white, game.black], () => recapContent(game, (to) => this.#goTo(to)));
    render(this.#remarks, position.flags, (flags) => flags.map(flagNote));
    render(this.#variation, variation ? numbered(this.#whatIf.fen, variation.sans) : [], (moves) => this.#variationLine(moves));
    render(this.#steps, [isLive, plies > 0 || Boolean(variation), Boolean(game.result), this.feed.isOperator], (state) => this.#stepButtons(...state));
    this.#moveList.show(game, plies);
    this.#graph.show(game, plies);
  }

  #variationLine(moves) {
    const cut = (length) => this.#whatIf.setMoves(this.#whatIf.moves.slice(0, length));
    const buttons = moves.map((text, index) => html("button", { onclick: () => cut(index + 1) }, text));
    return moves.length > 0 && [html("b", null, "What if"), buttons];
  }

  #stepButtons(isLive, canStepBack, finished, isOperator) {
    const button = (label, text, enabled, onclick) => html("button", { "aria-label": label, disabled: !enabled, onclick }, text);
    return [
      button("First position", "\u00ab", canStepBack, () => this.#goTo(0)),
      button("Step back", "\u2039", canStepBack, () => this.#stepBack()),
      button("Step forward", "\u203a", !isLive, () => this.#stepForward()),
      isLive
        ? html("span.quiet", null, isOperator && "Drag a piece to ask what if")
        : html("button.primary", { onclick: () => this.#goTo(Infinity) }, finished ? "Back to the end" : "Back to live"),
    ];
  }

  #drawTitles() {
    const game = this.#game;
    const viewer = !this.feed.isOperator && !game.result;
    const behind = Math.max(game.result ? 0 : game.lag_plies, viewer ? game.viewer_delay_plies : 0);
    const leftBook = game.history[game.left_book_ply - 1];
    const fenBefore = game.history[game.left_book_ply - 2]?.fen ?? game.start_fen;
    const place = !/^https?:/.test(game.site) && game.site;
    const round = game.round?.endsWith(`.${game.board}`) ? game.round.slice(0, -game.board.length - 1) : game.round;
    setText(this.#heading, joined(game.event, round && `Round ${round}`, game.board && `Board ${game.board}`) || "Game");
    setText(this.#opening, joined(game.opening, leftBook && `${numbered(fenBefore, [leftBook.san])} left the book`));
    setText(this.#warnings, joined(...warnings(this.feed, game)));
    setText(
      this.#caveats,
      joined(
        place,
        behind && `${behind} plies behind the board`,
        viewer && game.viewer_delay_s && `Delayed by ${duration(game.viewer_delay_s)}`,
        game.assumed.length && `Assumed: ${game.assumed.join(", ")}`,
        game.partial && "Joined midway",
        game.replayed && "Replay",
      ),
    );
  }

  #drawActions() {
    const pinned = this.feed.status.pinned === this.id;
    const feature = () => command({ feature: pinned ? null : this.id }, "The featured game has not changed");
    render(this.#actions, [pinned, this.feed.isOperator && Boolean(this.#game)], ([, inControl]) => [
      html("a.button", { href: "#" }, "\u2190 All boards"),
      inControl && [
        html("button", { "aria-pressed": String(pinned), onclick: feature }, pinned ? "\u2605 Featured" : "\u2606 Feature"),
        html("button", { onclick: () => this.#drop() }, "Drop"),
      ],
    ]);
  }

  async #drop() {
    const { white, black } = this.#game;
    if (!(await command({ drop: this.id }, "The game was not dropped"))) return;
    location.hash = "";
    const undo = () => command({ restore: this.id }, "The game was not restored");
    toast(`Dropped ${white.name} \u2013 ${black.name}.`, { action: { label: "Undo", run: undo } });
  }
}

function isAboutMovePlayed(flag) {
  return flag.type === "brilliance" || flag.type === "missed_brilliance";
}
