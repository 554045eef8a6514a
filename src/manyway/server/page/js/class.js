import * as api from "./api.js";
import { chooseClass } from "./chooser.js";
import { button, pager } from "./controls.js";
import { askText, confirmed } from "./dialogs.js";
import { address, counted, facts, fill, make, named } from "./dom.js";
import { addPhotos, mergeClass, movePhoto, removePhoto } from "./fixes.js";
import { tell } from "./notices.js";
import { photo } from "./photos.js";

const PAGE = 48;

// In place of this address, which no longer leads anywhere.
const leaveFor = (label) => location.replace(label === undefined ? "#classes" : address("class", { label }));

async function rename({ label }) {
  const to = await askText("Rename the class", "Rename", { value: label, ariaLabel: "Name" });
  if (!to) return;
  await api.renameClass(label, to);
  leaveFor(to);
}

async function merge({ label }) {
  const into = await chooseClass("Merge into…");
  if (into !== undefined && (await mergeClass(label, into))) leaveFor(into);
}

async function remove({ label, images }) {
  const text = [named(label), ` and its ${counted(images, "photo")} are erased from the model for good.`];
  if (!(await confirmed("Remove this class?", text, "Remove"))) return;
  await api.removeClass(label);
  tell("Removed ", named(label), ".");
  leaveFor();
}

export async function classView(place, { label }, wanted = 0) {
  const shown = await api.showClass(label);
  const offset = wanted < shown.images ? wanted : 0;
  const redraw = (to = offset) => classView(place, { label }, to).then(() => place.focus());

  function support({ id, path }) {
    const fix = (change) => async () => (await change({ id, label })) && (shown.images > 1 ? redraw() : leaveFor());
    const name = path?.split(/[\\/]/).pop() ?? "Uploaded";
    const caption = make("small", { title: path ?? "" }, named(name));
    const buttons = [button(".quiet", "Move…", fix(movePhoto)), button(".quiet.danger", "Remove", fix(removePhoto))];
    return make("li.card.support", photo(id, name), caption, make("div.actions", buttons));
  }

  const actions = make(
    "div.actions",
    // Even if one photo was refused, those before it are in.
    button(".primary", "Add photos", () => addPhotos(label).finally(redraw)),
    button("", "Rename…", () => rename(shown)),
    button("", "Merge…", () => merge(shown)),
    button(".danger", "Remove class", () => remove(shown)),
  );
  const title = make("div", make("h1", named(shown.label)), facts(shown));
  fill(
    place,
    make("div.spread", title, actions),
    make("ul.supports", shown.pictures.slice(offset, offset + PAGE).map(support)),
    pager(offset, PAGE, shown.images, redraw),
  );
}
