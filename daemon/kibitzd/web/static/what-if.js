// A line of the operator's own, branching from a position of a game.

import { request } from "./api.js";

export class WhatIf {
  /** The daemon's answer for the end of the line. Null until the first arrives. */
  position = null;
  moves = [];
  #requests = null;

  /** The line starts after `ply` plies of the game, in the position `fen`. */
  constructor({ game, ply, fen }, onChange, onError) {
    Object.assign(this, { game, ply, fen, onChange, onError });
  }

  /** False while the answer for the last move made is awaited. */
  get isCurrent() {
    return this.position?.moves.join() === this.moves.join();
  }

  /** Asks for the position at once without the engine, and then for ever deeper searches. */
  async setMoves(moves) {
    this.cancel();
    this.moves = moves;
    const { game, ply, fen } = this;
    const { signal } = (this.#requests = new AbortController());
    try {
      let step = null;
      do {
        const position = await request("/api/what-if", { body: { game, ply, fen, moves, step }, signal });
        if (signal.aborted) return;
        this.position = position;
        this.onChange();
        step = position.next_step;
      } while (step !== null);
    } catch (error) {
      if (!signal.aborted) this.onError(error);
    }
  }

  cancel() {
    this.#requests?.abort();
  }
}
