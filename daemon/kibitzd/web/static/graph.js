// White's chances through the game, as the engine sees them and as people realise them.

import { html, render, svg } from "./dom.js";
import { sideToMove } from "./format.js";

const MIN_PLIES = 40;
const MARGIN = { left: 38, right: 10, top: 10, bottom: 20 };
const MIN_LABEL_GAP_PX = 44;

export class Graph {
  #plot = html("div.graph");
  #size = { width: 0, height: 0 };

  /** `onPick` is given the number of plies at the point clicked. */
  constructor(onPick) {
    this.onPick = onPick;
    const key = (name, label) => html(`span.key.${name}`, null, label);
    const legend = html("span.quiet", null, key("by-people", "humans"), key("by-engine", "engine"));
    this.element = html("section.panel.graph-panel", null, html("h2", null, "White's chances", legend), this.#plot);
    // It is drawn in pixels, so that its text is the same size on every screen.
    new ResizeObserver(([{ contentRect }]) => (this.#size = contentRect)).observe(this.#plot);
  }

  show({ history, start_fen: startFen }, shownPlies) {
    const { width, height } = this.#size;
    const plies = history.map(({ white_chance: engine, mark, prediction }) => {
      const outcome = prediction?.outcome;
      return { engine, mark, people: outcome ? outcome.white + outcome.draw / 2 : null };
    });
    if (width) render(this.#plot, [plies, shownPlies, width, height], () => this.#draw(plies, shownPlies, startFen));
  }

  #draw(plies, shownPlies, startFen) {
    const { width, height } = this.#size;
    const step = (width - MARGIN.left - MARGIN.right) / Math.max(MIN_PLIES, plies.length);
    const x = (ply) => MARGIN.left + ply * step;
    const y = (chance) => MARGIN.top + (1 - chance) * (height - MARGIN.top - MARGIN.bottom);
    const engine = plies.flatMap((ply, index) => (ply.engine === null ? [] : [[x(index + 1), y(ply.engine)]]));
    // The model can lean toward or against whoever is to move, which two plies together cancel.
    const people = plies.flatMap(({ people: own }, index) =>
      own === null ? [] : [[x(index), y((own + (plies[index - 1]?.people ?? own)) / 2)]],
    );
    const area = engine.length ? [[engine[0][0], y(0.5)], ...engine, [engine.at(-1)[0], y(0.5)]] : [];
    const levels = [0, 0.5, 1].map((chance) => [
      svg("path", { class: "level", d: `M${MARGIN.left} ${y(chance)}H${width - MARGIN.right}` }),
      svg("text", { x: MARGIN.left - 6, y: y(chance) + 4, "text-anchor": "end" }, `${100 * chance}%`),
    ]);
    const interval = [5, 10, 20].find((moves) => 2 * moves * step >= MIN_LABEL_GAP_PX) ?? 50;
    const pliesBefore = 2 * (startFen.split(" ")[5] - 1) + (sideToMove(startFen) === "black");
    const moveNumbers = Array.from({ length: Math.max(MIN_PLIES, plies.length) }, (_, index) => {
      const number = (pliesBefore + index) / 2 + 1;
      return number % interval === 0 && svg("text", { x: x(index + 1), y: height - 4, "text-anchor": "middle" }, number);
    });
    const marks = plies.map(({ mark, engine: chance }, index) => {
      const place = { cx: x(index + 1), cy: y(chance ?? 0.5), r: mark === "?!" ? 3 : 5 };
      return mark && svg("circle", { "data-mark": mark, ...place }, svg("title", null, mark));
    });
    const pick = ({ clientX, currentTarget }) =>
      this.onPick(Math.round((clientX - currentTarget.getBoundingClientRect().left - MARGIN.left) / step));
    return svg(
      "svg",
      { width, height, role: "img", "aria-label": "White's chances", onclick: pick },
      levels,
      moveNumbers,
      svg("polygon", { class: "area", points: area.join(" ") }),
      svg("path", { class: "cursor", d: `M${x(shownPlies)} ${y(1)}V${y(0)}` }),
      svg("polyline", { class: "by-engine", points: engine.join(" ") }),
      svg("polyline", { class: "by-people", points: people.join(" ") }),
      marks,
    );
  }
}
