// A board with the last move, and arrows as thick as their moves are likely.

import { render, svg } from "./dom.js";

const FILES = "abcdefgh";
const MIN_ARROW_P = 0.05;

export const pieceUrl = (symbol) => `/static/pieces/${symbol}.svg`;

export class Chessboard {
  /** By square: the piece's letter as in FEN, and its image. */
  pieces = new Map();
  #highlights = svg("g");
  #pieceLayer = svg("g");
  #arrows = svg("g", { class: "arrows" });

  constructor({ flipped = false, coordinates = false } = {}) {
    this.flipped = flipped;
    const dark = [...Array(64).keys()].filter((n) => (n + (n >> 3)) % 2).map((n) => `M${n % 8} ${n >> 3}h1v1h-1z`);
    this.element = svg(
      "svg",
      { class: "chessboard", viewBox: "0 0 8 8", role: "img" },
      svg("rect", { class: "light", width: 8, height: 8 }),
      svg("path", { class: "dark", d: dark.join("") }),
      this.#highlights,
      coordinates && this.#coordinates(),
      this.#pieceLayer,
      this.#arrows,
    );
  }

  /** `last` and `engine` are moves in UCI; the engine's is a dashed line. `moves` have `uci` and `p`. */
  show({ fen, last, moves = [], engine }) {
    if (fen !== this.fen) this.#placePieces(fen);
    const squares = last ? [last.slice(0, 2), last.slice(2, 4)] : [];
    render(this.#highlights, squares, () => squares.map((square) => svg("rect", { class: "moved", ...this.box(square) })));
    const likely = moves.filter((move) => move.p >= MIN_ARROW_P).map(({ uci, p }) => ({ uci, p }));
    render(this.#arrows, [likely, engine], () => [
      likely.map((move) => this.#arrow(move)).reverse(),
      engine && this.#engineLine(engine),
    ]);
  }

  box(square) {
    const [file, rank] = [FILES.indexOf(square[0]), square[1] - 1];
    return { x: this.flipped ? 7 - file : file, y: this.flipped ? rank : 7 - rank, width: 1, height: 1 };
  }

  /** The square at a point in the board's own units, or null outside it. */
  squareAt({ x, y }) {
    if (Math.min(x, y) < 0 || Math.max(x, y) >= 8) return null;
    const [column, row] = [Math.floor(x), Math.floor(y)];
    return this.flipped ? FILES[7 - column] + (row + 1) : FILES[column] + (8 - row);
  }

  #placePieces(fen) {
    this.fen = fen;
    this.element.setAttribute("aria-label", `Position ${fen}`);
    const wanted = new Map();
    fen.split(" ")[0].split("/").forEach((rank, row) => {
      [...rank.replace(/\d/g, (run) => " ".repeat(run))].forEach((symbol, file) => {
        if (symbol !== " ") wanted.set(FILES[file] + (8 - row), symbol);
      });
    });
    for (const [square, { symbol, image }] of this.pieces) {
      if (wanted.get(square) === symbol) {
        wanted.delete(square);
      } else {
        image.remove();
        this.pieces.delete(square);
      }
    }
    for (const [square, symbol] of wanted) {
      const image = this.#pieceLayer.appendChild(svg("image", { href: pieceUrl(symbol), ...this.box(square) }));
      this.pieces.set(square, { symbol, image });
    }
  }

  #along(uci) {
    const [from, to] = [this.box(uci.slice(0, 2)), this.box(uci.slice(2, 4))];
    const degrees = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
    const transform = `translate(${from.x + 0.5} ${from.y + 0.5}) rotate(${degrees})`;
    return { transform, length: Math.hypot(to.x - from.x, to.y - from.y) };
  }

  #arrow({ uci, p }) {
    const { transform, length } = this.#along(uci);
    const half = 0.03 + 0.11 * p;
    const [wing, neck] = [half + 0.11, length - 0.26 - half];
    const d = `M.25 ${half}H${neck}V${wing}L${length} 0L${neck} ${-wing}V${-half}H.25z`;
    return svg("path", { class: "arrow", d, transform, opacity: 0.5 + 0.45 * Math.sqrt(p) });
  }

  #engineLine(uci) {
    const { transform, length } = this.#along(uci);
    const ring = svg("circle", { cx: length, r: 0.4 });
    return svg("g", { class: "engine-line", transform }, svg("path", { d: `M.3 0H${length - 0.4}` }), ring);
  }

  #coordinates() {
    const labels = [...FILES].flatMap((file, index) => {
      const [{ x }, { y }] = [this.box(file + 1), this.box(`a${index + 1}`)];
      return [svg("text", { x: x + 0.84, y: 7.94 }, file), svg("text", { x: 0.04, y: y + 0.2 }, index + 1)];
    });
    return svg("g", { class: "coordinates" }, labels);
  }
}
