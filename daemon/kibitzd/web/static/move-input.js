// Lets the user move a piece by dragging it, or by tapping it and then its target.

import { pieceUrl } from "./chessboard.js";
import { setChildren, svg } from "./dom.js";

export class MoveInput {
  #hints = svg("g", { class: "hints" });
  #selected = null;
  #dragged = null;
  #fen = null;

  /** `legalMoves()` gives the moves that may be made now, in UCI. `onMove` is given the one made. */
  constructor(board, legalMoves, onMove) {
    Object.assign(this, { board, legalMoves, onMove });
    const { element } = board;
    element.append(this.#hints);
    element.addEventListener("pointerdown", (event) => this.#press(event));
    element.addEventListener("pointermove", (event) => this.#drag(event));
    element.addEventListener("pointerup", (event) => this.#release(event));
    element.addEventListener("pointercancel", () => this.#select(null));
  }

  /** Call after the board is drawn: a move begun in another position is abandoned. */
  update() {
    if (this.#fen !== this.board.fen) this.#select(null);
    this.#fen = this.board.fen;
    this.board.element.classList.toggle("movable", this.legalMoves().length > 0);
  }

  #point({ clientX, clientY }) {
    const { left, top, width } = this.board.element.getBoundingClientRect();
    return { x: (8 * (clientX - left)) / width, y: (8 * (clientY - top)) / width };
  }

  #movesFrom(prefix) {
    return this.legalMoves().filter((uci) => uci.startsWith(prefix));
  }

  #press(event) {
    const square = this.board.squareAt(this.#point(event));
    if (event.button || this.#tryMove(square)) return;
    this.#select(this.#movesFrom(square).length ? square : null);
    if (!this.#selected) return;
    event.preventDefault();
    this.#dragged = this.board.pieces.get(square).image;
    this.#dragged.parentNode.append(this.#dragged); // above the other pieces
    this.board.element.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    if (!this.#dragged) return;
    const [{ x, y }, home] = [this.#point(event), this.board.box(this.#selected)];
    this.#dragged.setAttribute("transform", `translate(${x - home.x - 0.5} ${y - home.y - 0.5})`);
  }

  #release(event) {
    if (!this.#dragged) return;
    const square = this.board.squareAt(this.#point(event));
    if (square === this.#selected) this.#select(square);
    else if (!this.#tryMove(square)) this.#select(null);
  }

  #tryMove(target) {
    const moves = this.#selected ? this.#movesFrom(this.#selected + target) : [];
    if (!moves.length) return false;
    this.#select(null);
    if (moves.length === 1) this.onMove(moves[0]);
    else this.#offerPromotions(moves, target);
    return true;
  }

  #offerPromotions(moves, target) {
    const box = this.board.box(target);
    const choices = moves.map((uci, index) => {
      const symbol = target[1] === "8" ? uci[4].toUpperCase() : uci[4];
      const place = { ...box, y: box.y ? box.y - index : index };
      const choose = (event) => {
        event.stopPropagation();
        this.#select(null);
        this.onMove(uci);
      };
      const attributes = { class: "promotion", "data-move": uci, onpointerdown: choose };
      return svg("g", attributes, svg("rect", place), svg("image", { href: pieceUrl(symbol), ...place }));
    });
    setChildren(this.#hints, choices);
  }

  #select(square) {
    this.#dragged?.removeAttribute("transform");
    [this.#selected, this.#dragged] = [square, null];
    const targets = new Set(square ? this.#movesFrom(square).map((uci) => uci.slice(2, 4)) : []);
    const dots = [...targets].map((target) => {
      const { x, y } = this.board.box(target);
      return svg("circle", { cx: x + 0.5, cy: y + 0.5, r: 0.14 });
    });
    setChildren(this.#hints, dots);
  }
}
