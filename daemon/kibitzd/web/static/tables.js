// A team match and a table of standings, for the standings page and their overlays.

import { disc, outcomeBar } from "./components.js";
import { html } from "./dom.js";
import { halves } from "./format.js";

/** With `links`, each board leads to its game. */
export function matchTable({ teams, points, odds, boards }, { links = false } = {}) {
  const score = html("b.score", null, points.map(halves).join(" \u2013 "));
  const rows = boards.map(({ game, players, colours, results, expected }) => {
    const [left, right] = players.map((name) => html("span.name", null, name));
    const lead = expected === null ? null : html("span.lead", null, html("span", { style: { width: `${100 * expected}%` } }));
    const middle = results ? html("b", null, results.map(halves).join(" \u2013 ")) : (lead ?? html("span"));
    const href = links && `#${encodeURIComponent(game)}`;
    return html("a.match-board", { href }, left, disc(colours[0]), middle, disc(colours[1]), right);
  });
  const chances = odds && { white: odds[0], draw: odds[1], black: odds[2] };
  return [
    html("h2.match-score", null, html("span.name", null, teams[0]), score, html("span.name", null, teams[1])),
    chances && outcomeBar(null, chances, { names: { white: "Win", black: "Win" } }),
    html("div.match-boards", null, rows),
  ];
}

/** Rows are of players, or of teams if they have `match_points`. */
export function standingsTable(rows) {
  const ofTeams = rows.some((row) => row.match_points !== null);
  const headings = ["", ofTeams ? "Team" : "Player", "Played", ofTeams && "Match pts", ofTeams ? "Game pts" : "Points"];
  const body = rows.map(({ rank, name, title, played, points, match_points: matchPoints }) =>
    html(
      "tr",
      null,
      html("td.quiet", null, rank),
      html("td", null, title && html("b.title", null, `${title} `), html("span.name", null, name)),
      html("td.quiet", null, played),
      ofTeams && html("td.points", null, matchPoints),
      html(ofTeams ? "td" : "td.points", null, halves(points)),
    ),
  );
  const head = html("tr", null, headings.filter((text) => text !== false).map((text) => html("th", null, text)));
  return html("table.standings", null, head, body);
}
