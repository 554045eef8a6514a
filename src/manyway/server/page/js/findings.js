// The audit's four lists. A `row` gets a finding, and `fix`, which makes a button for a change.
import { classLink, counted, make, percent } from "./dom.js";
import { addPhotos, mergeClass, movePhoto, removePhoto } from "./fixes.js";
import { photo, strip } from "./photos.js";

const side = (note, label, pictures = strip(label)) =>
  make("div.side", make("div", make("small", note), classLink(label)), pictures);

function suspect(each, fix) {
  const { id, label, suggested } = each;
  return [
    photo(id, "The photo in doubt"),
    side(`Labelled (${percent(each.probability)})`, label, strip(label, { without: id })),
    side(`Looks like (${percent(each.suggested_probability)})`, suggested),
    make(
      "div.actions",
      fix(".primary", "Move it there", () => movePhoto(each, suggested), `Move it there: ${suggested}`),
      fix("", "Another class…", () => movePhoto(each)),
      fix(".danger", "Remove", () => removePhoto(each)),
    ),
  ];
}

function duplicate({ pictures, identical }, fix) {
  const notes = ["This photo in", identical ? "is the same as this in" : "is much like this in"];
  const remove = (each, at) => fix("", `Remove the ${["first", "second"][at]}`, () => removePhoto(each));
  return [
    ...pictures.map(({ id, label }, at) => side(notes[at], label, photo(id))),
    make("div.actions", pictures.map(remove)),
  ];
}

function confusion({ labels, mistakes }, fix) {
  const [first, second] = labels;
  return [
    side(mistakes ? `${counted(mistakes, "mix-up")} between` : "Too few photos to test", first),
    side(mistakes ? "and" : "Most like", second),
    make(
      "div.actions",
      fix("", "Merge into first", () => mergeClass(second, first)),
      fix("", "Merge into second", () => mergeClass(first, second)),
    ),
  ];
}

function need({ label, images, distinct, held_out_accuracy: accuracy }, fix) {
  const notes = [
    counted(images, "photo"),
    distinct < images && `${distinct} distinct`,
    accuracy === null ? "too few to test" : `${Math.round(100 * accuracy)}% recognised`,
  ];
  const add = fix("", "Add photos", () => addPhotos(label));
  return [side(notes.filter(Boolean).join(" · "), label), make("div.actions", add)];
}

export const LISTS = {
  mislabelled: {
    title: "Doubtful labels",
    about: "These photos look more like another class. Wrong labels gather at the top; further down, they are merely hard.",
    row: suspect,
  },
  duplicates: {
    title: "In two classes",
    about: "The same photo, or nearly, is teaching two classes.",
    row: duplicate,
  },
  confused: {
    title: "Confused pairs",
    about: "Merge two classes if they are one thing. If not, open them and add photos that tell them apart.",
    row: confusion,
  },
  needs_photos: {
    title: "Need photos",
    about: "One more photo would help most at the top.",
    row: need,
  },
};
