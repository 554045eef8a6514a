import * as api from "./api.js";
import { button, pager } from "./controls.js";
import { address, fill, make } from "./dom.js";
import { LISTS } from "./findings.js";

const PAGE = 10;

const heading = (note, ...rest) => make("div.spread", make("div", make("h1", "Audit"), make("small", note)), ...rest);

/** Resolves to null if the user leaves before the audit ends. */
async function finished(place, query) {
  let audit = await api.showAudit(query);
  if (audit.status === "none") await api.startAudit();
  else if (audit.status !== "running") return audit;
  const words = "Checking every photo. Thousands of classes take minutes.";
  fill(place, heading("It goes on if you leave this page."), make("p.card.empty.working", { role: "status" }, words));
  do {
    await new Promise((wake) => setTimeout(wake, 500));
    if (!place.isConnected) return null;
    audit = await api.showAudit(query);
  } while (audit.status === "running");
  return audit;
}

export async function auditView(place, query) {
  const list = Object.hasOwn(LISTS, query.list) ? query.list : "mislabelled";
  const offset = Number(query.offset) || 0;
  const audit = await finished(place, { offset, limit: PAGE });
  if (!audit) return;
  const { total, rows } = audit[list];
  if (offset && !rows.length) return location.replace(address("audit", { list }));

  async function redraw(row) {
    await auditView(place, query);
    // The next finding takes this one's place. Its row gets the focus, not its
    // button, so that a key held down cannot work through the list unseen.
    (place.querySelectorAll(".finding")[row] ?? place).focus();
  }

  function finding(each, row) {
    const fix = (style, text, change, ariaLabel) =>
      button(style, text, async () => (await change()) && redraw(row), { ariaLabel });
    return make("li.card.finding", { tabIndex: -1 }, LISTS[list].row(each, fix));
  }

  const tabs = Object.entries(LISTS).map(([name, { title }]) =>
    make(
      "a.card",
      { href: address("audit", { list: name }), ariaCurrent: name === list ? "true" : null },
      make("b", audit[name].total.toLocaleString("en")),
      title,
    ),
  );
  const current = audit.status === "current";
  const nothing = current ? "Nothing to fix here." : "Nothing is left of the last check.";
  const again = !current && button("", "Check again", () => api.startAudit().then(redraw));
  if (audit.status === "failed") return fill(place, heading("It failed.", again), make("p.banner.bad", audit.error));
  fill(
    place,
    heading(current ? "Up to date." : "The model has changed since this check.", again),
    make("nav.lists", { ariaLabel: "Findings" }, tabs),
    make("p.soft", LISTS[list].about),
    total ? make("ol.stack", rows.map(finding)) : make("p.card.empty", nothing),
    pager(offset, PAGE, total, (to) => (location.hash = address("audit", { list, offset: to }))),
  );
}
