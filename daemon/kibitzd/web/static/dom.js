// Builds elements. Children that are strings become text, never markup.

const SVG = "http://www.w3.org/2000/svg";
const drawnData = new WeakMap();

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, ...children);
}

export const byId = (id) => document.getElementById(id);

/** `tag` may have classes, as in "div.panel.wide". */
export function html(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, attributes, children);
}

export function svg(name, attributes, ...children) {
  return fill(document.createElementNS(SVG, name), attributes, children);
}

/** Leaves out children that are false, null or empty. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

/**
 * Sets the children to `build(data)` if `data` has changed, and says whether it had.
 * A button that is replaced between press and release gets no click, so needless redraws lose input.
 */
export function render(element, data, build) {
  const json = JSON.stringify(data);
  if (drawnData.get(element) === json) return false;
  drawnData.set(element, json);
  setChildren(element, build(data));
  return true;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
