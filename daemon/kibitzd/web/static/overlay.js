// A browser source. The daemon chooses the game, applies the delay and words the numbers, as it
// does for /api/caption. This only draws them, or nothing.

import { query, subscribe } from "./api.js";
import { Chessboard } from "./chessboard.js";
import { Nameplate, disc, engineBar, meter, outcomeBar } from "./components.js";
import { byId, html, render, setChildren } from "./dom.js";
import { matchTable, standingsTable } from "./tables.js";

// The last picture stays through a restart of the daemon; a longer absence clears the screen.
const GRACE_MS = 20000;

const panel = byId("stage");
const kind = location.pathname.split("/").pop();
let graceTimer = null;

function numberOption(name, fallback, min, max) {
  const given = Number.parseFloat(query.get(name));
  return Number.isFinite(given) ? Math.min(max, Math.max(min, given)) : fallback;
}

const likeliest = (scene) => scene.moves.slice(0, numberOption("moves", 3, 1, 5));

function show(data, build) {
  render(panel, data, build);
  return true;
}

/** Each makes a function that draws a scene, and says whether there was anything to draw. */
const OVERLAYS = {
  prediction: () => (scene) => {
    const { text, turn, engine } = scene;
    if (!scene.moves.length) return false;
    const notes = [text.think && `in about ${text.think}`, text.engine_move && `engine: ${text.engine_move}`];
    return show([text[turn], turn, likeliest(scene), notes, engine?.uci], ([name, , moves]) => [
      html("h2", null, disc(turn), html("span.name.clipped", null, name), html("span.quiet", null, "will play")),
      html(
        "ol.likely",
        null,
        moves.map(({ uci, san, p, chance }) => {
          const tag = uci === engine?.uci && html("span.tag.engine", null, "engine");
          return html("li", null, html("b.san", null, san), meter(p, tag), html("span.chance", null, chance));
        }),
      ),
      html("footer", null, notes.filter(Boolean).map((note) => html("span", null, note))),
    ]);
  },

  bar: () => ({ text, outcome, engine }) => {
    if (!outcome) return false;
    const texts = { white: text.white_chance, draw: text.draw_chance, black: text.black_chance };
    return show([text.white, text.black, outcome, engine, text.engine_score], () => [
      html("h2", null, [text.white, text.black].map((name) => html("span.name.clipped", null, name))),
      outcomeBar("Humans", outcome, { texts }),
      engine && engineBar(engine.white_chance, text.engine_score),
    ]);
  },

  board() {
    const flipped = query.get("flip") === "1";
    const board = new Chessboard({ flipped, coordinates: true });
    const plates = (flipped ? ["white", "black"] : ["black", "white"]).map((colour) => new Nameplate(colour));
    setChildren(panel, plates[0].element, board.element, plates[1].element);
    return (scene) => {
      const { text, turn, playing, provisional } = scene;
      if (!text.game) return false;
      const arrows = provisional ? {} : { moves: likeliest(scene), engine: scene.engine?.uci };
      board.show({ fen: text.fen, last: scene.last, ...arrows });
      for (const plate of plates) {
        const field = (suffix) => text[plate.colour + suffix];
        const player = { name: field(""), title: field("_title"), rating: field("_rating") };
        plate.show(player, field("_points") || field("_clock"), playing && turn === plate.colour);
      }
      return true;
    };
  },

  banner: () => ({ text }) =>
    Boolean(text.brilliancy) &&
    show([text.brilliancy, text.brilliancy_player, text.brilliancy_reasons], ([move, player, reasons]) => {
      const heading = html("h2", null, html("span.move", null, move), html("span.name.clipped", null, player));
      return [html("span.badge", null, "!!"), html("div", null, heading, html("p", null, reasons))];
    }),

  match: () => ({ match }) => Boolean(match) && show(match, matchTable),

  standings: () => ({ standings }) =>
    Boolean(standings?.rows.length) &&
    show(standings, ({ name, rows }) => [
      html("h2", null, html("span.name.clipped", null, name)),
      standingsTable(rows.slice(0, numberOption("rows", 10, 1, 20))),
    ]),
};
const drawScene = OVERLAYS[kind]();
// These keep their last numbers, dimmed, for the moment in which a quick search refines the next.
const waitsForEngine = kind === "prediction" || kind === "bar";

function onScene(scene) {
  clearTimeout(graceTimer);
  graceTimer = null;
  const waiting = waitsForEngine && scene.provisional && panel.dataset.game === scene.text.game;
  panel.classList.toggle("outdated", waiting);
  if (waiting) return;
  panel.dataset.game = scene.text.game;
  panel.classList.toggle("shown", drawScene(scene));
  panel.classList.toggle("cut", scene.hidden);
}

function onDisconnect() {
  graceTimer ??= setTimeout(() => panel.classList.remove("shown"), GRACE_MS);
}

/** Shrinks the panel to the height that overlay.css allows it, so that it covers no other. */
function fit() {
  const maxHeight = Number(getComputedStyle(panel).getPropertyValue("--max-height"));
  panel.style.setProperty("--shrink", Math.min(1, maxHeight / panel.offsetHeight));
}

const scale = numberOption("scale", 1, 0.3, 3);
document.documentElement.dataset.theme = query.get("theme") === "light" ? "light" : "dark";
Object.assign(panel.dataset, { kind, place: query.get("place") ?? "" });
panel.classList.toggle("enlarged", scale > 1);
panel.style.setProperty("--scale", scale);
new ResizeObserver(fit).observe(panel);

const options = new URLSearchParams(query);
if (kind === "standings") options.set("standings", "1");
subscribe(`/api/scene?${options}`, onScene, onDisconnect);
