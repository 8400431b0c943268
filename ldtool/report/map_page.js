"use strict";
// The treemap and the table. Both draw only what can be seen, so their cost does not grow with the program.
// Names reach the page only through textContent and title, never as markup.

const ROWS_AT_A_TIME = 100;
const SMALLEST_TILE = 70; // in square pixels; smaller ones share a tile
const LABEL_HEIGHT = 16;

const byId = (id) => document.getElementById(id);
const baseName = (path) => path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
const grouped = new Intl.NumberFormat("en").format;

const data = JSON.parse(byId("data").textContent);
const sections = data.sections.map(([name, ...banks]) => ({ name, banks }));
const libraries = [...new Set(data.owners.map(([library]) => library))];
const hasNamesake = (path) => libraries.some((other) => other !== path && baseName(other) === baseName(path));
const libraryNames = new Map(libraries.map((path) => [path, hasNamesake(path) ? path : baseName(path)]));
const owners = data.owners.map(([library, file]) => ({
  library,
  file,
  path: library ? `${library}(${file})` : file,
  label: library ? `${libraryNames.get(library)}(${baseName(file)})` : baseName(file),
}));
const items = data.items.map(([name, address, size, area, section, colour, owner]) => ({
  name,
  address,
  size,
  area,
  colour,
  section: sections[section] ?? { name: "", banks: [] },
  owner: owners[owner],
}));

// `place` is how far the treemap is zoomed in: nothing, a library, or a library and a file.
const view = { bank: null, place: [], rows: ROWS_AT_A_TIME };

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function matcher(query) {
  if (/^0x[0-9a-f]+$/.test(query)) {
    const address = BigInt(query);
    return (item) => {
      const offset = item.address ? address - BigInt(item.address) : -1;
      return offset >= 0 && offset < Math.max(item.size, 1);
    };
  }
  const words = query.split(/\s+/).filter(Boolean);
  return (item) =>
    words.every((word) => (item.text ??= `${item.name} ${item.section.name} ${item.owner.label}`.toLowerCase()).includes(word));
}

function chosenItems() {
  const matches = matcher(byId("search").value.trim().toLowerCase());
  return items.filter(
    (item) =>
      (view.bank === null || item.section.banks.includes(view.bank)) &&
      view.place.every((key, level) => key === (level ? item.owner.file : item.owner.library)) &&
      matches(item),
  );
}

const placeName = (key, level) => (level ? baseName(key) || "(no known file)" : libraryNames.get(key) || "(the program)");

// Groups items into libraries at level 0 and files at level 1; at level 2 they stand alone.
function nodesOf(members, level) {
  if (level === 2) return members.map((item) => ({ name: item.name, area: item.area, item }));
  const groups = new Map();
  for (const item of members) {
    const place = [item.owner.library, item.owner.file].slice(0, level + 1);
    const key = place[level];
    if (!groups.has(key)) groups.set(key, { name: placeName(key, level), area: 0, members: [], place });
    groups.get(key).area += item.area;
    groups.get(key).members.push(item);
  }
  return [...groups.values()];
}

// Lays nodes, largest first, in strips along the shorter side, ending a strip when its tiles would get less square.
function* squarify(nodes, scale, [x, y, width, height]) {
  for (let start = 0, end = 0; start < nodes.length; start = end) {
    const side = Math.min(width, height);
    let sum = 0;
    for (let best = Infinity; end < nodes.length; end++) {
      const depth = ((sum + nodes[end].area) * scale) / side;
      const worst = Math.max((nodes[start].area * scale) / depth ** 2, depth ** 2 / (nodes[end].area * scale));
      if (worst > best) break;
      best = worst;
      sum += nodes[end].area;
    }
    const depth = (sum * scale) / side;
    const isColumn = width >= height;
    let along = 0;
    for (const node of nodes.slice(start, end)) {
      const length = (side * node.area) / sum;
      yield [node, isColumn ? [x, y + along, depth, length] : [x + along, y, length, depth]];
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
}

function drawTiles(parent, members, level, box, place) {
  const all = nodesOf(members, level).sort((a, b) => b.area - a.area);
  const total = (nodes) => nodes.reduce((sum, node) => sum + node.area, 0);
  const scale = (box[2] * box[3]) / total(all);
  const nodes = all.filter((node) => node.area * scale >= SMALLEST_TILE);
  const small = all.slice(nodes.length);
  if (small.length > 1) nodes.push({ name: `${grouped(small.length)} small ones`, area: total(small), place });
  else nodes.push(...small);
  for (const [node, [x, y, width, height]] of squarify(nodes.sort((a, b) => b.area - a.area), scale, box)) {
    const hasLabel = width > 34 && height > (node.members ? 2 : 1) * LABEL_HEIGHT;
    const tile = element("div", hasLabel ? node.name : "", {
      className: node.item?.colour ?? (node.members ? ["library", "file"][level] : "several"),
      title: `${node.name}\n${grouped(node.area)} bytes` + (node.item ? `\n${node.item.owner.path}` : ""),
      onclick: () => change({ place: (node.place ?? place).slice(0, node.members ? 2 : view.place.length + 1) }),
    });
    tile.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
    parent.append(tile);
    const top = hasLabel ? LABEL_HEIGHT : 0;
    const rim = 2 - level;
    if (node.members && width > 4 && height > 4) {
      drawTiles(parent, node.members, level + 1, [x, y + top, width - rim, height - top - rim], node.place);
    }
  }
}

function drawTreemap(chosen) {
  const map = byId("treemap");
  const tiles = document.createDocumentFragment();
  const box = [0, 0, map.clientWidth, map.clientHeight];
  drawTiles(tiles, chosen.filter((item) => item.area), view.place.length, box, view.place);
  map.replaceChildren(tiles);
  const steps = ["Everything", ...view.place.map(placeName)].flatMap((name, depth) => [
    depth ? "/" : "",
    element("button", name, { onclick: () => change({ place: view.place.slice(0, depth) }) }),
  ]);
  const bytes = chosen.reduce((sum, item) => sum + item.area, 0);
  byId("trail").replaceChildren(...steps, ` ${grouped(bytes)} bytes`);
}

function drawTable(chosen) {
  const symbols = chosen.filter((item) => item.address);
  const rows = symbols.slice(0, view.rows).map((item) => {
    const row = element("tr", "");
    row.append(...[grouped(item.size), item.address, item.section.name, item.name].map((text) => element("td", text)));
    row.append(element("td", item.owner.label, { title: item.owner.path }));
    return row;
  });
  byId("rows").replaceChildren(...rows);
  byId("count").textContent = `${grouped(symbols.length)} symbol${symbols.length === 1 ? "" : "s"}, largest first`;
  byId("more").hidden = rows.length === symbols.length;
}

function change(changes) {
  Object.assign(view, { rows: ROWS_AT_A_TIME }, changes);
  for (const [bank, button] of bankButtons) button.setAttribute("aria-pressed", bank === view.bank);
  const chosen = chosenItems();
  drawTreemap(chosen);
  drawTable(chosen);
}

const bankButtons = [null, ...data.banks].map((bank) => [
  bank,
  element("button", bank ?? "All banks", { onclick: () => change({ bank, place: [] }) }),
]);
byId("bank-choice").append(...bankButtons.map(([, button]) => button));
byId("overlay-key").hidden = !document.querySelector(".on-demand");
byId("search").oninput = () => change({ place: [] });
byId("more").onclick = () => change({ rows: view.rows * 4 });
window.onresize = () => drawTreemap(chosenItems());
change({});
