// The elements that several pages and overlays share.

import { html, render, setText } from "./dom.js";
import { clock, duration, percent, plural, points, score } from "./format.js";

const WITHDRAWAL_NOTICE_S = 120;

/** A player's name, rating and clock. */
export class Nameplate {
  #player = html("span.player");
  #clock = html("span.clock");

  constructor(colour) {
    this.colour = colour;
    this.element = html("div.nameplate", null, disc(colour), this.#player, this.#clock);
  }

  show({ name, title, rating, team }, clockText, toMove) {
    render(this.#player, [name, title, rating, team], () => [
      title && html("b.title", null, `${title} `),
      html("span.name", null, name),
      rating && html("span.rating", null, ` ${rating}`),
      team && html("span.team", null, ` ${team}`),
    ]);
    setText(this.#clock, clockText);
    this.element.classList.toggle("to-move", toMove);
  }

  showLive(feed, game) {
    const left = feed.timeLeft(game, this.colour);
    const text = game.result ? points(game.result, this.colour) : left === null ? "" : clock(left);
    this.show(game[this.colour], text, game.turn === this.colour && game.status === "playing");
  }
}

/** The upright bar beside a board. */
export class EvalBar {
  #white = html("span");
  element = html("div.eval-bar", { role: "img" }, this.#white);

  show(engine) {
    this.#white.style.transform = `scaleY(${engine?.white_chance ?? 0.5})`;
    this.element.classList.toggle("unknown", !engine);
    this.element.setAttribute("aria-label", engine ? `Evaluation ${score(engine)}` : "No evaluation");
  }
}

export function disc(colour) {
  return html(`span.disc.${colour}`, { role: "img", "aria-label": colour });
}

/** A bar filled to `p`, with `children` at its right end. */
export function meter(p, ...children) {
  const fill = html("span.fill", { style: { width: `${100 * p}%` } });
  return html("span.track", null, fill, html("span.notes", null, children));
}

/** `segments` are each a class, a share of the bar and a text. */
export function splitBar(label, segments) {
  const spans = segments.map(([name, share, text]) => html(`span.${name}`, { style: { flexGrow: share } }, text));
  return html("div.odds", null, label && html("span.label", null, label), html("span.bar", null, spans));
}

/** Chances of a win, draw and loss. `texts` replace the percentages, and `names` the colours. */
export function outcomeBar(label, outcome, { texts = {}, names = { white: "White", black: "Black" } } = {}) {
  const segments = ["white", "draw", "black"].map((key) => {
    const [p, name] = [outcome[key], names[key] ?? (key === "draw" ? "Draw" : "")];
    return [key, p, p >= 0.09 && `${p >= 0.26 ? name : ""} ${texts[key] ?? percent(p)}`.trim()];
  });
  return splitBar(label, segments);
}

export function engineBar(whiteChance, text) {
  const whiteLeads = whiteChance >= 0.5;
  return splitBar("Engine", [["white", whiteChance, whiteLeads && text], ["black", 1 - whiteChance, !whiteLeads && text]]);
}

/** What is wrong with a game's feed, if anything. */
export function warnings(feed, game) {
  const { disconnected } = feed.status;
  const down = disconnected.includes(game.source) || (game.lag_plies && disconnected.includes("game"));
  const { withdrawn } = game;
  return [
    game.status === "playing" && down && "Source disconnected",
    game.status === "abandoned" && "No longer followed",
    feed.isStalled(game) && `No move for ${duration(feed.now - game.moved_at)}`,
    withdrawn &&
      (withdrawn.pending || feed.now - withdrawn.at < WITHDRAWAL_NOTICE_S) &&
      `The source withdrew ${plural(withdrawn.plies, "ply", "plies")}, from ${withdrawn.first}`,
  ].filter(Boolean);
}

/** How a game ended, or "" if it has not. */
export function endingText(game) {
  if (game.result) return `${game.result.replaceAll("1/2", "\u00bd")} ${game.reason ?? ""}`.trim();
  return { checkmate: "Checkmate; no result yet", stalemate: "Stalemate; no result yet" }[game.status] ?? "";
}
