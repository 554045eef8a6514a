import * as api from "./api.js";
import { button, pager } from "./controls.js";
import { askText } from "./dialogs.js";
import { address, counted, facts, fill, make, named } from "./dom.js";
import { addPhotos } from "./fixes.js";
import { complain } from "./notices.js";
import { photo } from "./photos.js";

const PAGE = 48;

function tile(each) {
  const words = make("div", make("b", named(each.label)), facts(each));
  const href = address("class", { label: each.label });
  return make("li", make("a.card.tile", { href }, photo(each.pictures[0].id), words));
}

async function newClass() {
  const label = await askText("Name the new class", "Choose its photos", { ariaLabel: "Name" });
  if (label && (await addPhotos(label))) location.hash = address("class", { label });
}

export async function classesView(place, query) {
  const input = make("input", { type: "search", placeholder: "Search by name or folder", ariaLabel: "Search" });
  const count = make("small", { role: "status" });
  const results = make("div.stack", { tabIndex: -1 });
  let latest, typing;

  async function show(offset) {
    const search = input.value;
    const mine = (latest = api.listClasses({ search, offset, limit: PAGE }));
    const { total, classes } = await mine;
    // The address leaves a moment before the view does.
    if (mine !== latest || !place.isConnected || !location.hash.startsWith("#classes")) return;
    // So that coming back from a class finds the same page.
    history.replaceState(null, "", address("classes", { search, offset }));
    fill(count, counted(total, "class"), search && " found");
    const turn = (to) => show(to).then(() => results.focus());
    fill(
      results,
      total ? make("ul.tiles", classes.map(tile)) : make("p.empty", "No class has that in its name or folders."),
      pager(offset, PAGE, total, turn),
    );
  }

  input.value = query.search ?? "";
  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => show(0).catch(complain), 120);
  };
  await show(Number(query.offset) || 0);
  const heading = make("div.spread", make("div", make("h1", "Classes"), count), button("", "New class…", newClass));
  fill(place, heading, input, results);
}
