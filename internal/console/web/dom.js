// Builds and updates the page. Text enters it only here, and only as text.

const SVG = "http://www.w3.org/2000/svg";
// What would be invisible, pass for a plain space, or reorder its neighbours.
const HIDDEN = /((?:(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;
const LAYOUT = /([\n\t]+)/;
// An epoch has up to 16 digits, and would be misread if a line broke inside it.
const LONG_NUMBER = /\b(\d{7,16})\b/;

const codePoints = (run) =>
  [...run]
    .map((c) => `U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`)
    .join(" ");

/** Spells out hidden characters, for places that take no markup. */
export const plain = (text) =>
  String(text)
    .split(HIDDEN)
    .map((part, i) => (i % 2 ? `[${codePoints(part)}]` : part))
    .join("");

/** Turns the matches of a pattern into nodes with one function, and the text between with another. */
const split = (text, pattern, match, between) =>
  text.split(pattern).flatMap((part, i) => (part ? (i % 2 ? match : between)(part) : []));

function span(style, ...nodes) {
  const element = h("span", { class: style });
  element.append(...nodes);
  return element;
}

const asIs = (text) => text;
const spelled = (text, rest = asIs) =>
  split(text, HIDDEN, (run) => span("hidden-char", codePoints(run)), rest);
const laidOut = (text) => split(text, LAYOUT, asIs, spelled);

/** Text of several lines is set apart, so that none of them can pass for the page's own. */
function prose(text) {
  const lines = text.replaceAll("\r\n", "\n").replace(/^\n+|\n+$/g, "");
  if (lines.includes("\n")) return [span("lines", ...laidOut(lines))];
  return spelled(lines, (part) => split(part, LONG_NUMBER, (n) => span("whole", n), asIs));
}

/** In a name or a value, which is code, a line feed is spelled out like any hidden character. */
function nodesOf(text, parent) {
  if (parent.namespaceURI === SVG || parent.localName === "option") return [plain(text)];
  if (parent.localName === "code") return spelled(text);
  return parent.localName === "pre" ? laidOut(text) : prose(text);
}

const absent = (value) => value === undefined || value === null || value === false;

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (absent(value)) continue;
    if (name === "key" || name.startsWith("on")) element[name] = value;
    else if (/^(title|aria-label|data-.*)$/.test(name)) element.setAttribute(name, plain(value));
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (!absent(child))
      for (const node of nodesOf(String(child), element)) element.append(node);
  }
  return element;
}

/** Makes an element. Its key, if any, says which element it is from one render to the next. */
export const h = (tag, properties, ...children) =>
  build(document.createElement(tag), properties, children);

export const svg = (tag, properties, ...children) =>
  build(document.createElementNS(SVG, tag), properties, children);

/** Makes parent show children, keeping the nodes that are still there, and with them focus, selection and scrolling. */
export function render(parent, ...children) {
  patchChildren(parent, h("div", null, children));
}

function patchChildren(parent, wanted) {
  const kind = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, kind);
  const pairs = [...wanted.childNodes].map((next) => [spare.get(kind(next))?.shift(), next]);
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  let at = parent.firstChild;
  for (const [old, next] of pairs) {
    if (old) patch(old, next);
    if (old && old === at) at = at.nextSibling;
    else parent.insertBefore(old ?? next, at);
  }
  // Moving a node drops its focus.
  if (focused?.isConnected && document.activeElement !== focused) {
    focused.focus({ preventScroll: true });
  }
}

function patch(old, next) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = next.onclick;
  patchChildren(old, next);
}
