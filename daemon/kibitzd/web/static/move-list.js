// A game's moves in two columns, with their marks and think times.

import { html, render, setText } from "./dom.js";
import { duration, joined, percent, sideToMove } from "./format.js";

export class MoveList {
  #list = html("ol.moves");
  #hitRate = html("span.quiet.hit-rate", { title: "How often the likeliest move shown was the one played" });
  #place = null;
  element = html("section.panel.move-list", null, html("h2", null, "Moves", this.#hitRate), this.#list);

  /** `onPick` is given the number of plies up to the move clicked. */
  constructor(onPick) {
    this.onPick = onPick;
  }

  show({ history, start_fen: startFen, hits, predicted, left_book_ply: leftBook }, shownPlies) {
    const moves = history.map(({ san, mark, p, think_s }) => ({ san, mark, p, think_s }));
    const redrawn = render(this.#list, [moves, startFen, leftBook], () => {
      const cells = moves.map((move, index) => this.#cell(move, index + 1, index + 1 === leftBook));
      if (sideToMove(startFen) === "black") cells.unshift(html("span.quiet", null, "\u2026"));
      const first = Number(startFen.split(" ")[5]);
      return Array.from({ length: Math.ceil(cells.length / 2) }, (_, row) =>
        html("li", null, html("span.quiet", null, first + row), cells.slice(2 * row, 2 * row + 2)),
      );
    });
    setText(this.#hitRate, predicted ? `predicted ${hits} of ${predicted} (${percent(hits / predicted)})` : "");

    const buttons = this.#list.querySelectorAll("button");
    const place = [shownPlies, this.#list.clientHeight].join();
    if (!redrawn && place === this.#place) return;
    buttons.forEach((button, index) => (button.ariaCurrent = index + 1 === shownPlies ? "step" : null));
    // A revised mark must not scroll the list away from someone who is reading it.
    if (place !== this.#place) {
      this.#list.scrollTop = (buttons[shownPlies - 1]?.offsetTop ?? 0) - this.#list.clientHeight / 2;
    }
    this.#place = place;
  }

  #cell({ san, mark, p, think_s: thinkS }, ply, leftBook) {
    const title = joined(p === null ? "Not among the likely moves" : `${percent(p)} expected`, leftBook && "left the book");
    return html(
      "button",
      { "data-mark": mark, "data-left-book": leftBook, title, tabindex: -1, onclick: () => this.onPick(ply) },
      html("span.san", null, san + mark),
      thinkS >= 1 && html("small", null, duration(thinkS)),
    );
  }
}
