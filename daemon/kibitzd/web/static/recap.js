// The summary of a finished game.

import { disc, endingText } from "./components.js";
import { html } from "./dom.js";
import { clock, duration, percent, score } from "./format.js";

const ROWS = {
  Accuracy: (side) => side.accuracy !== null && `${Math.round(side.accuracy)}%`,
  "Inaccuracies, mistakes, blunders": (side) => side.accuracy !== null && `${side.inaccuracies}, ${side.mistakes}, ${side.blunders}`,
  "Time used": (side) => side.time_used_s !== null && clock(side.time_used_s),
  "Longest think": (side) => side.longest_think && `${duration(side.longest_think.think_s)}, ${side.longest_think.move}`,
};

/** `onPick` is given the number of plies before the move clicked. */
export function recapContent(game, onPick) {
  const { recap } = game;
  const colours = ["white", "black"];
  const names = colours.map((colour) => html("th", null, disc(colour), " ", game[colour].name));
  const rows = Object.entries(ROWS)
    .map(([label, cell]) => [label, colours.map((colour) => cell(recap[colour]))])
    .filter(([, cells]) => cells.some(Boolean))
    .map(([label, cells]) => html("tr", null, html("th", null, label), cells.map((text) => html("td", null, text))));

  function section(title, moves, describe) {
    const items = moves.map((one) => {
      const button = html("button", { "data-mark": one.mark, onclick: () => onPick(one.ply - 1) }, one.move + one.mark);
      return html("li", null, button, html("span.quiet", null, describe(one)));
    });
    return items.length > 0 && [html("h3", null, title), html("ul", null, items)];
  }

  const judged = recap.judged_plies < game.plies && `${recap.judged_plies} of ${game.plies} plies analysed`;
  return [
    html("h2", null, `Recap: ${endingText(game)}`, html("span.quiet", null, judged)),
    rows.length > 0 && html("table", null, html("tr", null, html("td"), names), rows),
    section("Turning points", recap.turning_points, (one) => `Lost ${percent(one.win_chance_lost)} in chances, to ${score(one)}. ${one.best_san} was best.`),
    section("Best moves", recap.best_moves, (one) => (one.p === null ? "not among the likely moves" : `${percent(one.p)} expected`)),
  ];
}
