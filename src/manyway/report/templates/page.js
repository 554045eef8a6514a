// Rows are drawn a page at a time, and only ever as text.
const PAGE = 50;
const rows = JSON.parse(document.getElementById("rows").textContent);
const count = (number) => number.toLocaleString("en");
const share = (right, tested) => (tested ? `${Math.round((100 * right) / tested)}%` : "");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function pager(items, draw, list, button) {
  let shown = 0;
  button.onclick = () => {
    list.append(...items.slice(shown, (shown += PAGE)).map(draw));
    button.hidden = shown >= items.length;
  };
  list.replaceChildren();
  button.onclick();
}

// The tree.
const tree = document.getElementById("branches");
const hasFolders = tree.dataset.folders === "1";

function branch(members, depth) {
  const [first] = members;
  if (first.place.length <= depth) {
    const score = element("span", "note", share(first.right, first.tested));
    return element("div", "leaf", element("span", "", first.label), " ", score);
  }
  const total = (key) => members.reduce((sum, row) => sum + row[key], 0);
  const some = members.slice(0, 3).map((row) => row.label).join(", ");
  const name = hasFolders ? first.place[depth] : some + (members.length > 3 ? ", …" : "");
  const score = share(total("right"), total("tested"));
  const size = `${count(members.length)} ${members.length > 1 ? "classes" : "class"}`;
  const note = element("span", "note", score ? `${size}, ${score} right` : size);
  const node = element("details", "", element("summary", "", element("span", "", name), " ", note));
  node.addEventListener("toggle", () => grow(node, members, depth + 1), { once: true });
  return node;
}

function grow(node, members, depth) {
  const groups = new Map();
  for (const row of members) {
    const key = row.place.length > depth ? row.place[depth] : row;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  const list = element("div", "");
  const more = element("button", "more", "Show more");
  node.append(list, more);
  const largestFirst = [...groups.values()].sort((a, b) => b.length - a.length);
  pager(largestFirst, (group) => branch(group, depth), list, more);
}

grow(tree, rows, 0);

// The table.
const search = document.getElementById("search");
for (const row of rows) {
  row.accuracy = row.tested ? row.right / row.tested : 2;
  row.text = plain([...(hasFolders ? row.place : []), row.label].join("/"));
}

function tableRow(row) {
  const picture = row.picture ? Object.assign(element("img", "photo"), { src: row.picture, alt: "" }) : "";
  const numbers = [count(row.pictures), count(row.tested), share(row.right, row.tested)];
  return element(
    "tr",
    "",
    element("td", "", picture),
    element("td", "", row.label),
    ...numbers.map((number) => element("td", "number", number)),
    element("td", "", row.rival),
  );
}

function showTable() {
  const wanted = plain(search.value.trim());
  const found = rows.filter((row) => row.text.includes(wanted));
  document.getElementById("found").textContent = `${count(found.length)} of ${count(rows.length)}`;
  pager(found, tableRow, document.querySelector("#table tbody"), document.getElementById("more"));
}

for (const button of document.querySelectorAll("[data-sort]")) {
  button.onclick = () => {
    const key = button.dataset.sort;
    const sign = button.parentNode.ariaSort === "ascending" ? -1 : 1;
    const compare = typeof rows[0][key] === "string" ? byText : (a, b) => a - b;
    document.querySelector("[aria-sort]").ariaSort = null;
    button.parentNode.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((a, b) => sign * compare(a[key], b[key]));
    showTable();
  };
}
search.oninput = showTable;
showTable();
