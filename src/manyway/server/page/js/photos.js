// Thumbnails are fetched by script, since an <img> cannot send the token.
import * as api from "./api.js";
import { fill, make } from "./dom.js";

export function showBlob(image, blob) {
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => {
    URL.revokeObjectURL(image.src);
    image.replaceWith(make("small.photo", "No preview"));
  };
  image.src = URL.createObjectURL(blob);
  return image;
}

// Either may have been removed since it was named. Its frame then stays empty.
const ignoreMissing = () => {};

export function photo(id, alt = "") {
  const image = make("img.photo", { alt });
  api.thumbnail(id).then((blob) => showBlob(image, blob), ignoreMissing);
  return image;
}

/** Four of a class's photos, beginning with the ids in `first` and passing over `without`. */
export function strip(label, { first = [], without } = {}) {
  const element = make("div.strip", { role: "img", ariaLabel: `Photos of ${label}` }, make("span.photo"));
  api.showClass(label).then(({ pictures }) => {
    const ids = new Set([...first, ...pictures.map(({ id }) => id)]);
    ids.delete(without);
    fill(element, [...ids].slice(0, 4).map((id) => photo(id)));
  }, ignoreMissing);
  return element;
}
