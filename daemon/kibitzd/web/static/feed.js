// Every game's state, kept current by the daemon, and what follows from it as time passes.

import { subscribe } from "./api.js";

export class Feed {
  games = new Map();
  /** All that is not about one game: the role, the operator's choices, the events, the problems. */
  status = { events: [], disconnected: [], problems: [], failure_counts: {}, dropped: [] };
  /** Null until the first attempt to connect has succeeded or failed. */
  connected = null;
  #clockOffsetS = 0;

  /** `onChange` is given the ids of the games that changed. */
  constructor(onChange) {
    subscribe(
      "/api/boards",
      (message) => onChange(this.#apply(message)),
      () => {
        this.connected = false;
        onChange([]);
      },
    );
  }

  get isOperator() {
    return this.status.role === "operator";
  }

  /** The daemon's time in seconds. It does not depend on this machine's wall clock. */
  get now() {
    return performance.now() / 1000 + this.#clockOffsetS;
  }

  /** A side's time now, or null if it is unknown. */
  timeLeft(game, colour) {
    const left = game[`${colour}_clock_s`];
    return game.clock_running && game.turn === colour && left !== null ? left - Math.max(0, this.now - game.moved_at) : left;
  }

  /** How long the player to move has thought, or null if the feed cannot tell. */
  thoughtS(game) {
    return game.thinking_since === null ? null : Math.max(0, this.now - game.thinking_since);
  }

  isStalled(game) {
    return game.status === "playing" && this.now > game.stalls_at;
  }

  isLive(game) {
    return game.status === "playing" && !this.isStalled(game);
  }

  #apply({ games, gone, whole, now, ...status }) {
    const changed = [...gone, ...(whole ? this.games.keys() : []), ...games.map((game) => game.id)];
    if (whole) this.games.clear();
    for (const id of gone) this.games.delete(id);
    for (const game of games) this.games.set(game.id, game);
    this.#clockOffsetS = now - performance.now() / 1000;
    this.status = status;
    this.connected = true;
    return changed;
  }
}

/** The likely moves once the player has thought that long. */
export function movesAfter(prediction, thoughtS) {
  if (!prediction) return [];
  const rows = thoughtS === null ? [] : prediction.if_thinking;
  return (rows.findLast((row) => row.after_s <= thoughtS) ?? prediction).moves;
}
