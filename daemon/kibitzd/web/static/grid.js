// Every game at a glance.

import { Chessboard } from "./chessboard.js";
import { EvalBar, Nameplate, endingText, warnings } from "./components.js";
import { html, render, setText } from "./dom.js";
import { movesAfter } from "./feed.js";
import { joined, percent, score } from "./format.js";

// Cards that jump about cannot be clicked.
const RESORT_MS = 3000;
const DRAMA_LABELS = {
  brilliance: "!! Brilliant move",
  opportunity: "!! On the board",
  trap: "Trap",
  danger: "Critical",
  swing: "?? Swing",
  "time trouble": "Time trouble",
};

/** Each gives a number to sort by. `places` has the games of the current rounds, by board. */
const SORT_KEYS = {
  drama: (game) => -Object.values(game.drama).reduce((sum, weight) => sum + weight, 0),
  board: (game, places) => places.get(game.id) ?? places.size,
  rating: (game) => -(game.white.rating + game.black.rating),
  clock: (game) => Math.min(game.white_clock_s ?? 1e8, game.black_clock_s ?? 1e8),
};

/** In lower case and without accents, so that "duda" and "ju wenjun" find what they should. */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

class Card {
  #board = new Chessboard();
  #evalBar = new EvalBar();
  #plates = [new Nameplate("black"), new Nameplate("white")];
  #head = html("div.head");
  #foot = html("div.next");
  #warning = html("div.warning");
  #moves = null;
  /** Only a card that is on or near the screen is kept current. */
  onScreen = false;
  outdated = true;

  constructor(id) {
    const [black, white] = this.#plates.map((plate) => plate.element);
    const board = html("div.board-frame", null, this.#evalBar.element, this.#board.element);
    const href = `#${encodeURIComponent(id)}`;
    this.element = html("a.card", { href, "data-game": id }, this.#head, black, board, white, this.#foot, this.#warning);
  }

  draw(feed, game) {
    const moves = game.prediction && movesAfter(game.prediction, feed.thoughtS(game));
    if (this.outdated || moves !== this.#moves) this.#drawPosition(game, moves?.slice(0, 3) ?? []);
    [this.outdated, this.#moves] = [false, moves];
    for (const plate of this.#plates) plate.showLive(feed, game);
    setText(this.#warning, warnings(feed, game)[0] ?? "");
    this.element.classList.toggle("featured", feed.status.featured === game.id);
  }

  #drawPosition(game, moves) {
    this.#board.show({ fen: game.fen, last: game.last?.uci, moves });
    this.#evalBar.show(game.engine);
    const [drama] = Object.keys(game.drama).sort((a, b) => game.drama[b] - game.drama[a]);
    const where = joined(game.round, game.event ?? game.time_control);
    render(this.#head, [where, drama], () => [
      html("span.clipped.quiet", null, where),
      drama && html("span.tag.drama", { "data-kind": drama }, DRAMA_LABELS[drama]),
    ]);
    const odds = moves.map((move) => [move.san, percent(move.p)]);
    const [ending, evaluation] = [endingText(game), game.engine && !game.result && score(game.engine)];
    render(this.#foot, [odds, ending, evaluation], () => [
      html("span.clipped", null, ending || odds.map(([san, p]) => html("span", null, html("b", null, san), ` ${p} `))),
      evaluation && html("b.evaluation", null, evaluation),
    ]);
    this.element.classList.toggle("over", Boolean(game.result));
  }
}

export class Grid {
  element = html("div.grid");
  #cards = new Map();
  #sortKey = "drama";
  #words = [];
  #sortedAt = -Infinity;
  #screenWatcher = new IntersectionObserver((entries) => this.#noteOnScreen(entries), { rootMargin: "400px" });

  constructor(feed) {
    this.feed = feed;
  }

  /** How many games the search finds. */
  get matchCount() {
    return [...this.#cards.values()].filter((card) => !card.element.hidden).length;
  }

  arrange(sortKey, search) {
    this.#sortKey = sortKey;
    this.#words = folded(search).split(/[\s,]+/).filter(Boolean);
    this.#sort();
  }

  update(ids) {
    for (const id of ids) {
      const card = this.#cards.get(id);
      if (!this.feed.games.has(id)) this.#remove(id);
      else if (card) card.outdated = true;
      else this.#add(id);
    }
  }

  draw() {
    if (performance.now() - this.#sortedAt > RESORT_MS) this.#sort();
    for (const [id, card] of this.#cards) if (card.onScreen) card.draw(this.feed, this.feed.games.get(id));
  }

  #add(id) {
    const card = new Card(id);
    card.draw(this.feed, this.feed.games.get(id));
    this.#cards.set(id, card);
    this.#screenWatcher.observe(this.element.appendChild(card.element));
    this.#sortedAt = -Infinity;
  }

  #remove(id) {
    const card = this.#cards.get(id);
    if (!card) return;
    this.#screenWatcher.unobserve(card.element);
    card.element.remove();
    this.#cards.delete(id);
  }

  #noteOnScreen(entries) {
    for (const { target, isIntersecting } of entries) {
      const card = this.#cards.get(target.dataset.game);
      if (card) card.onScreen = isIntersecting;
    }
  }

  #matches({ white, black, event }) {
    const text = folded([white.name, white.team, black.name, black.team, event].join(" "));
    return this.#words.every((word) => text.includes(word));
  }

  #sort() {
    const { feed } = this;
    const current = feed.status.events.flatMap((event) => Object.values(event.boards));
    const places = new Map(current.map((id, place) => [id, place]));
    const group = (game) => (feed.isLive(game) ? 0 : game.status === "waiting" ? 1 : 2);
    const [key, board] = [SORT_KEYS[this.#sortKey], SORT_KEYS.board];
    const games = [...this.#cards.keys()].map((id) => feed.games.get(id));
    games.sort((a, b) => group(a) - group(b) || key(a, places) - key(b, places) || board(a, places) - board(b, places));
    games.forEach((game, place) => {
      const { element } = this.#cards.get(game.id);
      element.style.order = place;
      element.hidden = this.#words.length > 0 && !this.#matches(game);
    });
    this.#sortedAt = performance.now();
  }
}
