"use strict";
// A model's strings reach the document as text nodes alone.

const ROWS_AT_ONCE = 40;
const FINDINGS_AT_ONCE = 4;
const LEGIBLE_SCALE = 0.6;
const MARGIN = 28;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { boxes, texts } = data;
const [picture, panel, search] = ["picture", "panel", "search"].map(byId);

const nodes = data.nodes.map(([name, op, box, place, inputs, findings]) => (
  { name, op: texts[op], box, place: texts[place], inputs, findings, users: [] }
));
for (const node of nodes) {
  node.inputs = node.inputs.map((index) => nodes[index]);
  for (const input of node.inputs) input.users.push(node);
}
const named = new Map(nodes.map((node) => [node.name, node]));
const searchable = [...nodes];
for (const [name, op, history, heir] of data.removed) {
  if (named.has(name)) named.get(name).history = `It was ${texts[op]}. ${texts[history]}`;
  else searchable.push({ name, op: texts[op], place: "idle", history: texts[history], heir: nodes[heir], isGone: true });
}
for (const node of searchable) node.key = `${node.name} ${node.op}`.toLowerCase();

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, text) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (text !== undefined) made.textContent = text;
  return made;
}

// A long name breaks after a scope rather than inside a word.
function breakable(tag, className, name) {
  const made = element(tag, className);
  for (const part of name.split(/(?<=\/)/)) made.append(part, element("wbr"));
  return made;
}

function shape(parent, tag, attributes) {
  const made = parent.appendChild(document.createElementNS(picture.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// The picture

function port(box, towards, side) {
  const reach = box.size[0] / 2 - 14;
  return [box.at[0] + reach * Math.tanh((towards - box.at[0]) / (3 * reach)), box.at[1] + (side * box.size[1]) / 2];
}

function curve([from, to, route = []]) {
  const [source, target] = [boxes[from], boxes[to]];
  const start = port(source, (route[0] ?? target.at)[0], 1);
  const points = [start, ...route, port(target, (route.at(-1) ?? source.at)[0], -1)];
  const bends = points.slice(1).map(([x, y], index) => {
    const [lastX, lastY] = points[index];
    const pull = y >= lastY ? (y - lastY) / 2 : 70;
    return `C${lastX} ${lastY + pull} ${x} ${y - pull} ${x} ${y}`;
  });
  return `M${start}${bends.join("")}`;
}

function draw() {
  for (const edge of data.edges) shape(byId("edges"), "path", { d: curve(edge) });
  boxes.forEach((box, index) => {
    const [width, height] = box.size;
    const outline = { x: -width / 2, y: -height / 2, width, height, rx: box.kind === "idle" ? height / 2 : 7 };
    box.element = shape(byId("boxes"), "g", { class: `box ${box.kind}`, transform: `translate(${box.at})` });
    box.element.dataset.box = index;
    if (box.kind === "host" && box.nodes.length > 1) shape(box.element, "rect", { ...outline, transform: "translate(4 4)" });
    shape(box.element, "rect", outline);
    box.lines.forEach((line, row) => {
      const y = (row - (box.lines.length - 1) / 2) * (box.kind === "cluster" ? 17 : 15);
      shape(box.element, "text", { y }).textContent = line;
    });
  });
}

const view = { x: 0, y: 0, scale: 1 };

function look(changes) {
  Object.assign(view, changes);
  byId("view").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

function centre([x, y], scale) {
  look({ scale, x: picture.clientWidth / 2 - x * scale, y: picture.clientHeight / 2 - y * scale });
}

function fittingScale() {
  const across = (picture.clientWidth - 2 * MARGIN) / data.size[0];
  return Math.max(1e-4, Math.min(1.15, across, (picture.clientHeight - 3 * MARGIN) / data.size[1]));
}

function fit() {
  centre([data.size[0] / 2, data.size[1] / 2 + MARGIN / 2], fittingScale());
}

// A large picture opens where it can be read, at its largest cluster.
function openView() {
  if (fittingScale() >= LEGIBLE_SCALE * 0.75) return fit();
  const weight = (box) => (box.kind === "cluster" ? box.nodes.length : 0);
  const [x, y] = boxes.reduce((best, box) => (weight(box) > weight(best) ? box : best)).at;
  const isNarrow = data.size[0] * LEGIBLE_SCALE < picture.clientWidth * 1.2;
  centre([isNarrow ? data.size[0] / 2 : x, y], LEGIBLE_SCALE);
}

function zoom(factor, x = picture.clientWidth / 2, y = picture.clientHeight / 2) {
  const scale = Math.min(4, Math.max(fittingScale() / 2, view.scale * factor));
  const change = scale / view.scale;
  look({ scale, x: x - (x - view.x) * change, y: y - (y - view.y) * change });
}

function reveal(box) {
  const isInside = [picture.clientWidth, picture.clientHeight].every((extent, axis) => {
    const at = box.at[axis] * view.scale + [view.x, view.y][axis];
    return Math.min(at, extent - at) > (box.size[axis] * view.scale) / 2;
  });
  if (view.scale < LEGIBLE_SCALE * 0.75) centre(box.at, 0.9);
  else if (!isInside) centre(box.at, view.scale);
}

function choose(index) {
  boxes.forEach((box, each) => box.element.classList.toggle("chosen", each === index));
  byId("lit-edges").replaceChildren();
  for (const [edges, className] of [[data.faintEdges, "faint"], [data.edges, ""]]) {
    for (const edge of edges.filter(([from, to]) => from === index || to === index)) {
      shape(byId("lit-edges"), "path", { d: curve(edge), class: className });
    }
  }
}

function highlight(found) {
  const matches = new Set(found?.map((node) => (node.heir ?? node).box));
  picture.classList.toggle("filtered", found !== undefined);
  boxes.forEach((box, index) => box.element.classList.toggle("match", matches.has(index)));
}

// The panel

function button(className, text, onClick) {
  const made = element("button", className, text);
  made.addEventListener("click", onClick);
  return made;
}

function row(kind, label, aside, onClick, remark) {
  const made = onClick ? button(`row ${kind}`, "", onClick) : element("div", `row ${kind}`);
  made.append(breakable("span", "label", label), element("span", "aside", aside));
  if (remark) made.append(element("span", "remark", remark));
  return made;
}

const clusterOf = (node) => (node.place === "cluster" ? boxes[node.box].lines[0] : "");

function nodeRow(node, remark) {
  const aside = [node.op, node.isGone ? "not in the picture" : clusterOf(node)].filter(Boolean).join(" · ");
  return row(node.place, node.name, aside, () => go(() => showNode(node)), remark);
}

function boxRow(index) {
  const box = boxes[index];
  return row(box.kind, box.lines[0], counted(box.nodes.length, "node"), () => go(() => showBox(index)));
}

function list(title, items, render, atOnce = ROWS_AT_ONCE) {
  if (!items.length) return [];
  const holder = element("div");
  const extend = (start) => {
    const end = start + atOnce * (start ? 5 : 1);
    holder.append(...items.slice(start, end).map((item) => render(item)));
    if (end >= items.length) return;
    const more = button("link", `${number(items.length - end)} more…`, () => {
      more.remove();
      extend(end);
    });
    holder.append(more);
  };
  extend(0);
  return title ? [element("h3", "", title), holder] : [holder];
}

function stepRow([node, remark]) {
  if (!Array.isArray(node)) return nodeRow(nodes[node], texts[remark]);
  return row("host", node[0], `${node[1]} · in a body`, null, texts[remark]);
}

const remedyOf = (text) => (text ? [element("h3", "", "To change it"), element("p", "", text.replaceAll("`", ""))] : []);

function findingCard(index, prefix = "") {
  const finding = data.findings[index];
  const [card, title] = [element("section", "finding"), element("h4", "", prefix + texts[finding.title])];
  title.append(element("code", "", texts[finding.rule]));
  card.append(title);
  if (texts[finding.detail]) card.append(element("p", "sentence", texts[finding.detail]));
  card.append(...list("Between", finding.between, stepRow), ...list(texts[finding.witness_title], finding.witness, stepRow));
  card.append(...remedyOf(texts[finding.remedy]));
  return card;
}

function census(members) {
  const counts = new Map();
  for (const { op } of members) counts.set(op, (counts.get(op) ?? 0) + 1);
  const ranked = [...counts].sort((one, other) => other[1] - one[1]).map(([op, count]) => `${op}\u00a0${number(count)}`);
  const rest = ranked.length > 12 ? ` and ${counted(ranked.length - 12, "more op")}` : "";
  return element("p", "soft", ranked.slice(0, 12).join(", ") + rest);
}

// Each view of the panel is a function that draws it. The first is the overview.
const trail = [showOverview];

function go(showing) {
  trail.push(showing);
  showing();
}

function back(length) {
  trail.length = Math.max(1, length);
  if (trail.length === 1) search.value = "";
  trail.at(-1)();
}

function show({ box, found }, ...parts) {
  choose(box);
  highlight(found);
  const links = [button("link", "← Back", () => back(trail.length - 1)), button("link", "Overview", () => back(1))];
  panel.replaceChildren(...links.slice(0, trail.length - 1), ...parts);
  panel.scrollTop = 0;
}

function showOverview() {
  const clusters = [...boxes.keys()].filter((index) => boxes[index].kind === "cluster");
  clusters.sort((one, other) => boxes[other].nodes.length - boxes[one].nodes.length);
  const reasonRow = (reason) => row(
    "host", reason.title, counted(reason.nodes.length, "node"), () => go(() => showReason(reason)),
    reason.between ? `${number(reason.between)} between clusters` : "",
  );
  show(
    {},
    ...data.notes.map((note) => element("p", "soft", note)),
    ...list("Clusters", clusters, boxRow, 8),
    ...list("Host nodes, by reason", data.reasons, reasonRow),
    ...list("What keeps clusters apart", data.separations, ([count, finding]) => (
      findingCard(finding, count > 1 ? `${number(count)} pairs: ` : "")
    )),
  );
}

function showReason(reason) {
  const found = reason.nodes.map((index) => nodes[index]);
  const title = element("h2", "sentence", reason.title);
  show({ found }, title, census(found), ...remedyOf(reason.remedy), ...list(counted(found.length, "node"), found, nodeRow));
}

function showBox(index) {
  const box = boxes[index];
  const members = box.nodes.map((each) => nodes[each]);
  if (box.kind !== "cluster" && members.length === 1) return showNode(members[0]);
  const title = box.kind === "cluster" ? box.lines[0] : counted(members.length, box.kind === "host" ? "host node" : "node");
  show(
    { box: index },
    element("h2", "", title),
    census(members),
    ...(box.history ?? []).map((sentence) => element("p", "sentence", sentence)),
    ...(box.kind === "host" ? list("The reason for the first", members[0].findings.slice(0, 1), findingCard) : []),
    ...list("Where it ends", box.findings ?? [], findingCard, 2),
    ...list(counted(members.length, "node"), members, nodeRow),
  );
  reveal(box);
}

function showNode(node) {
  const places = { cluster: `in ${clusterOf(node)}`, host: "runs on the host", idle: "does no work" };
  const parts = [breakable("h2", "", node.name), element("p", "soft", node.isGone ? node.op : `${node.op}, ${places[node.place]}`)];
  if (node.history) parts.push(element("p", "", node.history));
  if (node.isGone) parts.push(...list("See", node.heir ? [node.heir] : [], nodeRow));
  else {
    parts.push(...list("", node.findings, findingCard, FINDINGS_AT_ONCE));
    parts.push(...list("Cluster", node.place === "cluster" ? [node.box] : [], boxRow));
    parts.push(...list("Inputs", node.inputs, nodeRow, 12), ...list("Users", node.users, nodeRow, 12));
  }
  const { box } = node.heir ?? node;
  show({ box }, ...parts);
  if (box !== undefined) reveal(boxes[box]);
}

function matching(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = searchable.filter((node) => words.every((word) => node.key.includes(word)));
  const rank = ({ name, op }) => [name === query, name.endsWith(query), op.toLowerCase() === words[0], true].indexOf(true);
  return found.sort((one, other) => rank(one) - rank(other));
}

function showMatches(query) {
  const found = matching(query);
  const clusters = [...boxes.keys()].filter((index) => boxes[index].kind === "cluster" && boxes[index].lines[0] === query);
  const title = element("h2", "", found.length ? `${counted(found.length, "node")} found` : "No node found");
  show({ found }, ...list("", clusters, boxRow), title, ...list("", found, nodeRow));
}

// Input

search.addEventListener("input", () => {
  const query = search.value.trim();
  trail.length = 1;
  if (query) go(() => showMatches(query));
  else showOverview();
});

search.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && search.value.trim()) {
    search.dispatchEvent(new Event("input"));
    panel.querySelector("button.row")?.click();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") back(1);
  if (event.target === search || event.ctrlKey || event.metaKey) return;
  const action = { "/": () => search.select(), "+": () => zoom(1.4), "=": () => zoom(1.4), "-": () => zoom(1 / 1.4), 0: fit }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

picture.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = picture.getBoundingClientRect();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 500)), event.clientX - left, event.clientY - top);
}, { passive: false });

let drag = null;

picture.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  drag = { from: [event.clientX, event.clientY], view: { ...view }, box: event.target.closest(".box"), hasMoved: false };
  picture.setPointerCapture(event.pointerId);
});

picture.addEventListener("pointermove", (event) => {
  if (!drag) return;
  const [across, down] = [event.clientX - drag.from[0], event.clientY - drag.from[1]];
  drag.hasMoved ||= Math.hypot(across, down) > 4;
  if (drag.hasMoved) look({ x: drag.view.x + across, y: drag.view.y + down });
});

picture.addEventListener("pointerup", () => {
  const { box, hasMoved } = drag ?? { hasMoved: true };
  drag = null;
  if (hasMoved) return;
  if (box) go(() => showBox(Number(box.dataset.box)));
  else back(1);
});

picture.addEventListener("pointercancel", () => (drag = null));
byId("zoom-in").addEventListener("click", () => zoom(1.4));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
byId("fit").addEventListener("click", fit);

draw();
openView();
showOverview();
if (data.chosen !== null) go(() => showNode(nodes[data.chosen]));
