// Previews the overlays, and gives their addresses.

import { request, urlOf } from "./api.js";
import { byId, html, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { drawHeader, setUpHeader, toast } from "./header.js";

const LABELS = {
  prediction: "Prediction",
  board: "Board",
  bar: "Bar",
  banner: "Brilliancy",
  match: "Team match",
  standings: "Standings",
  caption: "JSON for vMix",
};
const PLACES = { "": "Usual place", "top-left": "Top left", "top-right": "Top right", "bottom-left": "Bottom left", "bottom-right": "Bottom right" };
// These share a corner, so a scene has one of them.
const LEFT_PANELS = ["board", "match", "standings"];
const LOOKS = ["theme", "scale", "flip"];
const PREVIEW_DELAY_MS = 400;
const COPIED_MS = 1500;

const form = byId("options");
const token = await request("/api/viewer-token");
let previewTimer;

function overlayUrl(kind) {
  const url = urlOf(kind === "caption" ? "/api/caption" : `/overlay/${kind}`, token);
  const { which, left: _left, ...options } = Object.fromEntries(new FormData(form));
  if (which !== "follow=drama") delete options.hold;
  for (const [name, value] of [...new URLSearchParams(which), ...Object.entries(options)]) {
    const applies = !name.startsWith("place-") && !(kind === "caption" && LOOKS.includes(name));
    if (value && applies) url.searchParams.set(name, value);
    else if (value && name === `place-${kind}`) url.searchParams.set("place", value);
  }
  return url.href;
}

async function copy(field, button) {
  field.select();
  // The clipboard API is only offered to pages on this machine or under HTTPS.
  const writing = navigator.clipboard?.writeText(field.value) ?? Promise.reject();
  if (!(await writing.then(() => true, () => document.execCommand("copy")))) {
    toast("The browser would not copy it. Press Ctrl+C.", { failed: true });
    return;
  }
  setText(button, "Copied");
  setTimeout(() => setText(button, "Copy"), COPIED_MS);
}

/** Rows are made once and then updated, or typing and then clicking Copy would lose the click. */
function addressRow(kind) {
  const field = html("input", { readonly: true, "aria-label": LABELS[kind], "data-kind": kind });
  const button = html("button", { onclick: () => copy(field, button) }, "Copy");
  const places = Object.entries(PLACES).map(([value, label]) => new Option(label, value));
  const place = html("select", { name: `place-${kind}`, form: form.id, "aria-label": `Place of ${LABELS[kind]}` }, places);
  return html("div.address", null, html("b", null, LABELS[kind]), field, kind === "caption" ? html("span") : place, button);
}

function drawPreview() {
  const left = form.elements.left.value;
  const kinds = Object.keys(LABELS).filter((kind) => kind !== "caption" && (kind === left || !LEFT_PANELS.includes(kind)));
  const frames = [...byId("preview").children];
  kinds.forEach((kind, index) => {
    if (frames[index]?.src === overlayUrl(kind)) return;
    const frame = html("iframe", { src: overlayUrl(kind), title: LABELS[kind] });
    if (frames[index]) frames[index].replaceWith(frame);
    else byId("preview").append(frame);
  });
}

function update() {
  for (const field of document.querySelectorAll(".address input")) field.value = overlayUrl(field.dataset.kind);
  byId("hold").hidden = form.elements.which.value !== "follow=drama";
  const labels = Object.fromEntries(["event", "which"].map((name) => [name, form.elements[name].selectedOptions[0].text]));
  localStorage.setItem("composer", JSON.stringify({ values: Object.fromEntries(new FormData(form)), labels }));
  clearTimeout(previewTimer);
  previewTimer = setTimeout(drawPreview, PREVIEW_DELAY_MS);
}

function addOptions(menu, options) {
  const offered = new Set([...menu.options].map((option) => option.value));
  for (const [value, text] of options) {
    if (!offered.has(value)) menu.add(new Option(text, value));
    offered.add(value);
  }
}

function restoreOptions() {
  const { values = {}, labels = {} } = JSON.parse(localStorage.getItem("composer") ?? "{}");
  for (const [name, label] of Object.entries(labels)) addOptions(form.elements[name], [[values[name], label]]);
  for (const [name, value] of Object.entries(values)) {
    const field = form.elements[name];
    if (field?.type === "checkbox") field.checked = true;
    else if (field) field.value = value;
  }
}

function offerGames() {
  const option = (name, value, text) => [new URLSearchParams({ [name]: value }).toString(), text];
  const { events } = feed.status;
  const games = [...feed.games.values()];
  const teams = games.flatMap(({ white, black }) => [white.team, black.team]).filter(Boolean);
  addOptions(form.elements.event, events.map(({ name }) => [name, name]));
  addOptions(form.elements.which, [
    ...events.flatMap(({ boards }) => Object.keys(boards)).map((number) => option("board", number, `Board ${number} of the current round`)),
    ...teams.map((team) => option("team", team, `The match of ${team}`)),
    ...games.map(({ id, white, black }) => option("game", id, `${white.name} \u2013 ${black.name}`)),
  ]);
}

const feed = new Feed(() => {
  offerGames();
  drawHeader(feed);
});

setUpHeader(feed);
byId("addresses").append(...Object.keys(LABELS).map(addressRow));
restoreOptions();
document.querySelector("main").oninput = update;
form.onsubmit = (event) => event.preventDefault();
new ResizeObserver(([{ target }]) => target.style.setProperty("--shrink", target.clientWidth / 1920)).observe(byId("preview"));
update();
