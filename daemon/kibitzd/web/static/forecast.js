// The panel that says what will be played in one position: live, past or what-if.

import { disc, engineBar, meter, outcomeBar } from "./components.js";
import { html, render, setText } from "./dom.js";
import { movesAfter } from "./feed.js";
import { clock, duration, joined, nodeCount, numbered, percent, score, sideToMove } from "./format.js";

const NOTABLE_PREFERENCE = 0.03;
const HIGH_MISTAKE_CHANCE = 0.25;
const LINE_PLIES = 8;

/** The time spent on a move, against the range that was expected. */
class ThinkMeter {
  #spent = html("b");
  #expected = html("span.quiet");
  #range = html("span.range");
  #fill = html("span.fill");
  #track = html("span.think-track", null, this.#range, this.#fill);
  element = html("div.think", null, html("p", null, this.#spent, this.#expected), this.#track);

  show(prediction, { thoughtS = null, tookS = null, atLeast }) {
    const { think_s: typical = null, think_range_s: range = null } = prediction ?? {};
    const spent = tookS ?? thoughtS;
    const thinking = thoughtS === null ? "" : `Thinking for ${atLeast ? "at least " : ""}${clock(thoughtS)}`;
    const about = typical === null ? "" : `expected about ${duration(typical)}`;
    setText(this.#spent, tookS === null ? thinking : `Took ${duration(tookS)}`);
    setText(this.#expected, range ? `${about} (${duration(range[0])} to ${duration(range[1])})` : about);
    this.element.hidden = spent === null && typical === null;
    this.element.classList.toggle("long", Boolean(range) && spent > range[1]);
    this.#track.hidden = !range || spent === null;
    if (this.#track.hidden) return;
    const share = (seconds) => `${(100 * seconds) / Math.max(1.3 * range[1], 1.05 * spent, 1)}%`;
    Object.assign(this.#range.style, { left: share(range[0]), width: share(range[1] - range[0]) });
    this.#fill.style.width = share(spent);
  }
}

export class Forecast {
  #heading = html("h2");
  #think = new ThinkMeter();
  #moves = html("ol.candidates");
  #summary = html("div.summary");
  element = html("section.panel.forecast", null, this.#heading, this.#think.element, this.#moves, this.#summary);

  /** `onPick` is given a move in UCI when its row is clicked. */
  constructor(onPick) {
    this.onPick = onPick;
  }

  /** `played` is the move that followed, if the position is past. `time` is for `ThinkMeter`. */
  show({ title, fen, prediction, engine, played, time, pickable }) {
    const search = engine?.depth ? joined(`depth ${engine.depth}`, nodeCount(engine.nodes)) : engine && "quick search";
    render(this.#heading, [title, fen, search, engine?.name], () => [
      html("span.mover", null, prediction && disc(sideToMove(fen)), title),
      search && html("span.quiet.search", { title: engine.name }, search),
    ]);
    this.#think.show(prediction, time);

    const likely = movesAfter(prediction, time.thoughtS ?? null);
    const shifted = likely !== prediction?.moves && new Map(prediction?.moves.map(({ uci, p }) => [uci, p]));
    const rows = likely.map((move) => ({ ...move, first_p: shifted ? shifted.get(move.uci) : undefined }));
    for (const extra of [engine?.uci && engine, played]) {
      if (prediction && extra && !rows.some((row) => row.uci === extra.uci)) rows.push(extra);
    }
    const context = { fen, best: engine?.uci, played: played?.uci, pickable };
    render(this.#moves, [rows, context], () => rows.map((row) => this.#row(row, context)));
    render(this.#summary, [prediction?.outcome, prediction?.p_mistake, prediction?.personalized, engine], () => [
      prediction?.p_mistake != null && mistakeChance(prediction.p_mistake),
      prediction && outcomeBar("Humans", prediction.outcome),
      engine && engineBar(engine.white_chance, score(engine)),
      prediction?.personalized && html("p.quiet", null, "From this player's profile, against others of their level."),
    ]);
  }

  #row(move, { fen, best, played, pickable }) {
    const { uci, san, p, usual_p: usual, first_p: first, line } = move;
    const differs = (other) => other != null && Math.abs(p - other) >= NOTABLE_PREFERENCE;
    const compared = (other, words) => html("span.tag", null, `${p > other ? "\u25b2" : "\u25bc"} ${words} ${percent(other)}`);
    const tags = [
      differs(first) && compared(first, "from"),
      differs(usual) && compared(usual, "others"),
      uci === best && html("span.tag.engine", null, "engine"),
      uci === played && html("span.tag.played", null, "played"),
    ];
    const button = html(
      "button",
      { disabled: !pickable, title: pickable && `What if ${san}?`, onclick: () => this.onPick(uci) },
      html("b.san", null, san),
      meter(p ?? 0, tags),
      html("span.chance", null, p == null ? "" : percent(p)),
      html("span.evaluation", null, score(move)),
      line?.length > 1 && html("span.line.clipped", null, numbered(fen, line.slice(0, LINE_PLIES)).join(" ")),
    );
    return html("li", null, button);
  }
}

function mistakeChance(p) {
  const high = p >= HIGH_MISTAKE_CHANCE ? ".high" : "";
  return html(`p.mistake${high}`, null, "Chance of a mistake", html("b", null, percent(p)));
}

/** A brilliancy or trap, with its reasons. */
export function flagNote(flag) {
  const headings = {
    brilliance: `${flag.san}!! is brilliant`,
    opportunity: `${flag.san}!! is on the board`,
    missed_brilliance: `${flag.san}!! was missed`,
    trap: `A trap: ${percent(flag.p)} fall for it`,
  };
  const reasons = html("p", null, flag.reasons.join(" "));
  const line = flag.type !== "trap" && html("p.quiet", null, `Best play: ${flag.line.join(" ")}`);
  return html("div.remark", { "data-kind": flag.type }, html("b", null, headings[flag.type]), reasons, line);
}
