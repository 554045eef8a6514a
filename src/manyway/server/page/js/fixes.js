// Changes that several views offer. Each resolves to a true value if it was made.
import * as api from "./api.js";
import { chooseClass } from "./chooser.js";
import { chooseFiles } from "./controls.js";
import { confirmed } from "./dialogs.js";
import { counted, named } from "./dom.js";
import { tell } from "./notices.js";

export async function addPhotos(label) {
  const files = await chooseFiles();
  let added = 0;
  // One a request: together they could pass the server's limit.
  for (const file of files) added += (await api.addPictures(label, [file]))[0].new;
  const repeats = added < files.length && ` It already had ${counted(files.length - added, "photo")} of those.`;
  if (files.length) tell(`Added ${counted(added, "photo")} to `, named(label), ".", repeats);
  return added;
}

export async function movePhoto({ id, label }, to) {
  to ??= await chooseClass("Move the photo to…");
  if (to === undefined) return false;
  await api.movePicture(id, label, to);
  tell("Moved to ", named(to), ".");
  return true;
}

export async function removePhoto({ id, label }) {
  const text = ["It leaves ", named(label), " for good. A class goes with its last photo."];
  if (!(await confirmed("Remove this photo?", text, "Remove"))) return false;
  await api.removePicture(id, label);
  tell("Removed from ", named(label), ".");
  return true;
}

export async function mergeClass(label, into) {
  const text = ["The photos of ", named(label), " move to ", named(into), ", and only that name remains."];
  if (!(await confirmed("Merge these classes?", text, "Merge"))) return false;
  await api.renameClass(label, into, true);
  tell("Merged into ", named(into), ".");
  return true;
}
