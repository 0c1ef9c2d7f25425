// Numbers as a chess audience reads them. web/formatting.py rounds in the same way for overlays.

export function percent(p) {
  return p < 0.005 ? "<1%" : p >= 0.995 && p < 1 ? ">99%" : `${Math.round(100 * p)}%`;
}

export function clock(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const two = (number) => String(number).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes >= 60 ? `${Math.floor(minutes / 60)}:${two(minutes % 60)}` : minutes;
  return `${start}:${two(whole % 60)}`;
}

export function duration(seconds) {
  return seconds >= 100 ? `${Math.round(seconds / 60)} min` : `${Math.max(1, Math.round(seconds))} s`;
}

/** An evaluation from White's side, or "" if there is none. */
export function score({ white_cp: cp, white_mate: mate }) {
  if (cp == null) return mate == null ? "" : `#${mate || ""}`;
  const tenths = Math.round(Math.abs(cp) / 10);
  return (tenths ? (cp > 0 ? "+" : "-") : "") + (tenths / 10).toFixed(1);
}

export function nodeCount(nodes) {
  return `${new Intl.NumberFormat("en", { notation: "compact" }).format(nodes)} nodes`;
}

export function halves(points) {
  return points === 0.5 ? "\u00bd" : String(points).replace(".5", "\u00bd");
}

/** One side's share of a result such as "1/2-1/2". */
export function points(result, colour) {
  const [white, black] = result.replaceAll("1/2", "\u00bd").split("-");
  return (colour === "white" ? white : black) ?? result;
}

export const sideToMove = (fen) => (fen.includes(" w ") ? "white" : "black");

/** The number of the move to be played in a position: "12." or "12…". */
export function moveNumber(fen) {
  return fen.split(" ")[5] + (sideToMove(fen) === "white" ? "." : "\u2026");
}

/** Moves played from a position, each with its number where one is due: "12…Nf6", "13.e5", "Nd5". */
export function numbered(fen, sans) {
  const firstPly = 2 * fen.split(" ")[5] + (sideToMove(fen) === "black");
  return sans.map((san, index) => {
    const ply = firstPly + index;
    return ply % 2 === 0 ? `${ply / 2}.${san}` : index ? san : moveNumber(fen) + san;
  });
}

export const joined = (...parts) => parts.filter(Boolean).join(" \u00b7 ");
export const plural = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
