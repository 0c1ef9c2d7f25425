// Each event's matches and standings, from the results that the daemon has seen.

import { request } from "./api.js";
import { html, render } from "./dom.js";
import { plural } from "./format.js";
import { matchTable, standingsTable } from "./tables.js";

const REFRESH_MS = 2000;

function eventSection({ name, round, results, matches, teams, players }) {
  const tables = [teams, players].filter((rows) => rows.length).map((rows) => html("section.panel", null, standingsTable(rows)));
  const boxes = matches.map((match) => html("section.panel.match", null, matchTable(match, { links: true })));
  return html(
    "section.event",
    null,
    html("h1", null, name, round && html("span.quiet", null, ` Round ${round}`)),
    html("p.quiet", null, `From the ${plural(results, "result")} seen here. These are not the official standings, and have no tie-breaks.`),
    boxes.length > 0 && html("div.matches", null, boxes),
    html("div.tables", null, tables),
  );
}

export class StandingsView {
  element = html("div.standings-view");
  #requestedAt = -Infinity;

  async draw() {
    if (performance.now() - this.#requestedAt < REFRESH_MS) return;
    this.#requestedAt = Infinity;
    // If the daemon has gone, the header says so.
    const events = await request("/api/standings").catch(() => null);
    this.#requestedAt = performance.now();
    const none = html("p.quiet", null, "Standings appear here for broadcasts and PGN files.");
    if (events) render(this.element, events, () => (events.length ? events.map(eventSection) : none));
  }
}
