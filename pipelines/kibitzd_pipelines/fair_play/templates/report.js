// Sorts the report's table, and opens a game on a board. The report reads well without it.

const SIZE = 45;
const PIECES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

function element(name, attributes = {}, ...children) {
  const drawn = ["svg", "use", "rect", "line", "text"].includes(name);
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function sortBy(heading) {
  const numeric = heading.classList.contains("number");
  const order = heading.getAttribute("aria-sort");
  const ascending = order ? order === "descending" : !numeric;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const compare = (a, b) => (numeric ? parseFloat(a) - parseFloat(b) : a.localeCompare(b));
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows];
  const filled = rows.filter(text).sort((a, b) => (ascending ? 1 : -1) * compare(text(a), text(b)));
  body.append(...filled, ...rows.filter((row) => !text(row)));
}

// A position is an object from squares to FEN letters.
function startPosition(fen) {
  const position = {};
  fen.split(" ")[0].split("/").forEach((rank, row) => {
    [...rank.replace(/\d/g, (empty) => ".".repeat(empty))].forEach((piece, column) => {
      if (piece !== ".") position["abcdefgh"[column] + (8 - row)] = piece;
    });
  });
  return position;
}

function afterMove(before, uci, san) {
  const [from, to, promotion] = [uci.slice(0, 2), uci.slice(2, 4), uci[4]];
  const position = { ...before };
  const piece = position[from];
  const own = (letter) => (piece === piece.toUpperCase() ? letter.toUpperCase() : letter);
  delete position[from];
  if (san.startsWith("O-O")) {
    const [corner, king, rook] = [...(san.startsWith("O-O-O") ? "acd" : "hgf")].map((file) => file + from[1]);
    delete position[before[to] === own("r") ? to : corner]; // In Chess960 the king "takes" its rook.
    return { ...position, [king]: piece, [rook]: own("r") };
  }
  if (piece === own("p") && from[0] !== to[0] && !before[to]) delete position[to[0] + from[1]];
  return { ...position, [to]: promotion ? own(promotion) : piece };
}

function drawBoard(position, colour, played, best) {
  const place = (square) => {
    const [file, rank] = [square.charCodeAt(0) - 97, square[1] - 1];
    return colour === "white" ? { x: SIZE * file, y: SIZE * (7 - rank) } : { x: SIZE * (7 - file), y: SIZE * rank };
  };
  const squares = (uci) => (uci ? [uci.slice(0, 2), uci.slice(2, 4)] : []);
  const mark = (kind) => (square) => element("rect", { class: kind, width: SIZE, height: SIZE, ...place(square) });
  const pieces = Object.entries(position).map(([square, letter]) => {
    const name = `${letter === letter.toUpperCase() ? "white" : "black"}-${PIECES[letter.toLowerCase()]}`;
    return element("use", { href: `#${name}`, "data-square": square, ...place(square) });
  });
  const labels = [..."abcdefgh"].flatMap((file, index) => {
    const { x, y } = place(file + (index + 1));
    return [element("text", { x: x + SIZE - 8, y: 8 * SIZE - 2 }, file), element("text", { x: 1, y: y + 10 }, index + 1)];
  });
  return element(
    "svg",
    { class: "diagram", viewBox: "0 0 360 360", role: "img", "aria-label": "The position" },
    element("use", { href: "#squares" }),
    ...squares(played).map(mark("moved")),
    ...squares(best).map(mark("best")),
    ...labels,
    ...pieces,
  );
}

function viewer({ fen, line, sans: sanText, colour, examined }) {
  const [moves, sans, fields] = [line.split(" "), sanText.split(" "), fen.split(" ")];
  const positions = [startPosition(fen)];
  moves.forEach((uci, index) => positions.push(afterMove(positions[index], uci, sans[index])));
  const label = (ply) => {
    const half = ply - 1 + (fields[1] === "b");
    return `${Number(fields[5]) + Math.floor(half / 2)}${half % 2 ? "..." : "."} ${sans[ply - 1]}`;
  };
  const points = (share) => (100 * share).toFixed(1);
  const rows = new Map(
    Object.entries(examined).map(([ply, move]) => {
      const numbers = [
        move.p < 0.01 ? "under 1" : (100 * move.p).toFixed(0),
        `${points(move.lost)} (${points(move.expected)})`,
        move.weight.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" }),
      ];
      const row = element(
        "tr",
        {},
        element("td", {}, element("button", { type: "button" }, label(ply)), move.rare ? " (rare)" : ""),
        element("td", {}, move.bestUci === moves[ply - 1] ? "the same" : move.best),
        ...numbers.map((number) => element("td", { class: "number" }, number)),
      );
      row.addEventListener("click", () => show(Number(ply)));
      return [Number(ply), row];
    }),
  );
  const headings = ["Played", "Engine's choice", "Chance of the move played, %", "Loss (expected), points", "Weight"].map(
    (text, column) => element("th", column > 1 ? { class: "number" } : {}, text),
  );
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows.values()));
  const [board, caption] = [element("div"), element("span", { "aria-live": "polite" })];
  const [back, forward] = [["Previous move", "←"], ["Next move", "→"]].map(([name, arrow]) =>
    element("button", { type: "button", "aria-label": name }, arrow),
  );
  const legend = element(
    "p",
    { class: "quiet" },
    "The move played is in yellow. The engine's choice is outlined in green. A move's chance is how often people of this " +
      "rating would play it, and its weight is its part of the game's.",
  );
  const panel = element(
    "div",
    { class: "viewer" },
    element("div", {}, board, element("p", { class: "toolbar" }, back, caption, forward), legend),
    element("div", { class: "moves" }, table),
  );

  // Shows the position in which that ply was played, or the last position.
  let shown;
  function show(ply) {
    shown = Math.max(1, Math.min(ply, moves.length + 1));
    board.replaceChildren(drawBoard(positions[shown - 1], colour, moves[shown - 1], examined[shown]?.bestUci));
    caption.textContent = shown > moves.length ? "The last position" : `Before ${label(shown)}`;
    for (const [other, row] of rows) row.classList.toggle("current", other === shown);
  }
  back.addEventListener("click", () => show(shown - 1));
  forward.addEventListener("click", () => show(shown + 1));
  panel.addEventListener("keydown", ({ key }) => show(shown + (key === "ArrowRight") - (key === "ArrowLeft")));
  show([...rows.keys()][0] ?? 1);
  return panel;
}

function toggleGame(button) {
  const row = button.closest("tr");
  const opening = button.getAttribute("aria-expanded") === "false";
  button.setAttribute("aria-expanded", opening);
  button.textContent = opening ? "Hide" : "Show";
  if (!opening) return row.nextElementSibling.remove();
  row.after(element("tr", {}, element("td", { colspan: row.cells.length }, viewer(JSON.parse(button.dataset.game)))));
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.replaceChildren(element("button", { type: "button" }, heading.textContent));
  heading.addEventListener("click", () => sortBy(heading));
}
for (const button of document.querySelectorAll("[data-game]")) button.addEventListener("click", () => toggleGame(button));
