// The page at /: the grid, one game or the standings, and the operator's controls.

import { sendCommand } from "./api.js";
import { byId, html, render, setChildren, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { joined } from "./format.js";
import { GameView } from "./game.js";
import { Grid } from "./grid.js";
import { command, drawHeader, setUpHeader } from "./header.js";
import { StandingsView } from "./standings.js";

const TICK_MS = 250;
const STANDINGS = "/standings";
let frameRequested = false;
let scrollToRestore = null;

const feed = new Feed((ids) => {
  grid.update(ids);
  requestDraw();
});
const grid = new Grid(feed);
let view = grid;

function requestDraw() {
  if (!frameRequested) requestAnimationFrame(draw);
  frameRequested = true;
}

function draw() {
  frameRequested = false;
  drawHeader(feed);
  byId("follow").hidden = !feed.status.pasted;
  view.draw();
  if (view !== grid) return;
  drawToolbar();
  if (scrollToRestore !== null && feed.connected) {
    scrollTo(0, scrollToRestore);
    scrollToRestore = null;
  }
}

function countText() {
  const games = [...feed.games.values()];
  if (!games.length) return "Waiting for games";
  if (byId("search").value.trim()) return `${grid.matchCount} of ${games.length} games`;
  const finished = games.filter((game) => game.result).length;
  const live = games.filter((game) => feed.isLive(game)).length;
  const idle = games.length - finished - live;
  return `${live} in play, ${finished} finished${idle ? `, ${idle} waiting` : ""}`;
}

function drawToolbar() {
  const { pasted, dropped, failure_counts: counts } = feed.status;
  const failures = Object.entries(counts).map(([name, count]) => count && `${name}: ${count}`);
  setText(byId("failures"), joined(...failures));
  setText(byId("count"), countText());
  render(byId("pasted"), pasted ?? [], (addresses) =>
    addresses.map((address) => {
      const onclick = () => command({ unfollow: address }, "It is still being followed");
      return html("button.chip", { title: "Stop following", onclick }, html("span.clipped", null, address), "\u00d7");
    }),
  );
  byId("dropped").hidden = !dropped.length;
  setText(byId("dropped").querySelector("summary"), `${dropped.length} dropped`);
  render(byId("dropped").querySelector("div"), dropped, (games) =>
    games.map(({ id, name }) => {
      const onclick = () => command({ restore: id }, "The game was not restored");
      return html("button", { onclick }, `Restore ${name}`);
    }),
  );
}

function arrangeGrid() {
  localStorage.setItem("sort", byId("sort").value);
  sessionStorage.setItem("search", byId("search").value);
  grid.arrange(byId("sort").value, byId("search").value);
  requestDraw();
}

function route() {
  let name = location.hash.slice(1);
  try {
    name = decodeURIComponent(name);
  } catch {
    // A mistyped address names no game, which the view will say.
  }
  view.close?.();
  view = name === STANDINGS ? new StandingsView() : name ? new GameView(feed, name) : grid;
  scrollToRestore = view === grid ? Number(sessionStorage.getItem("scroll")) : null;
  byId("overview").hidden = view !== grid;
  byId("boards-link").ariaCurrent = name === STANDINGS ? null : "page";
  byId("standings-link").ariaCurrent = name === STANDINGS ? "page" : null;
  setChildren(byId("view"), view.element);
  scrollTo(0, 0);
  draw();
}

async function follow(event) {
  event.preventDefault();
  const field = byId("target");
  try {
    await sendCommand({ follow: field.value });
    field.value = "";
  } catch (error) {
    field.setCustomValidity(error.message);
    field.reportValidity();
  }
}

setUpHeader(feed);
byId("follow").onsubmit = follow;
byId("target").oninput = ({ target }) => target.setCustomValidity("");
byId("sort").value = localStorage.getItem("sort") ?? "drama";
byId("search").value = sessionStorage.getItem("search") ?? "";
byId("sort").onchange = byId("search").oninput = arrangeGrid;
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  if (view === grid && scrollToRestore === null) sessionStorage.setItem("scroll", scrollY);
});
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey;
  if (!typing && view.handleKey?.(event.key)) event.preventDefault();
});
addEventListener("hashchange", route);
setInterval(requestDraw, TICK_MS);
arrangeGrid();
route();
