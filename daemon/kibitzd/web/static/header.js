// The bar at the top of the boards and the composer: links, theme, the Hide button and notices.

import { sendCommand, urlOf } from "./api.js";
import { byId, html, render, setChildren, setText } from "./dom.js";

const TOAST_MS = 10000;
let toastTimer;

/** A passing message. `action` is a button's label and what it does. */
export function toast(text, { failed = false, action } = {}) {
  const element = byId("toast");
  const button = action && html("button", { onclick: () => (setChildren(element), action.run()) }, action.label);
  element.classList.toggle("failed", failed);
  setChildren(element, html("span", null, text), button);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setChildren(element), TOAST_MS);
}

/** Sends the operator's command, and says whether it was carried out. If not, it shows why. */
export async function command(body, failure) {
  try {
    await sendCommand(body);
    return true;
  } catch (error) {
    toast(`${failure}: ${error.message}.`, { failed: true });
    return false;
  }
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  setText(byId("theme"), theme === "light" ? "Dark" : "Light");
}

function notices({ connected, status, isOperator }) {
  if (connected === false) return ["Disconnected from the daemon. Reconnecting."];
  if (isOperator) return status.problems;
  return status.disconnected.length ? [`No answer from ${status.disconnected.join(", ")}. Trying again.`] : [];
}

export function setUpHeader(feed) {
  for (const link of document.querySelectorAll("header a")) link.href = urlOf(link.getAttribute("href"));
  setTheme(localStorage.getItem("theme") ?? "dark");
  byId("theme").onclick = () => {
    const theme = document.documentElement.dataset.theme === "light" ? "dark" : "light";
    localStorage.setItem("theme", theme);
    setTheme(theme);
  };
  byId("hide").onclick = () => {
    const hidden = !feed.status.hidden;
    command({ hidden }, `The overlays were NOT ${hidden ? "hidden" : "shown"}`);
  };
}

export function drawHeader(feed) {
  for (const element of document.querySelectorAll("[data-operator]")) element.hidden = !feed.isOperator;
  byId("hide").setAttribute("aria-pressed", Boolean(feed.status.hidden));
  setText(byId("hide"), feed.status.hidden ? "Overlays hidden: show" : "Hide overlays");
  render(byId("notice"), notices(feed), (texts) => texts.map((text) => html("p", null, text)));
}
