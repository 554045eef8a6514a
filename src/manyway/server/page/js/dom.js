// Strings only ever become text nodes, so no label can be taken for markup.

/** `make("a.tile", {href}, ...children)`. Children that are false or null are left out. */
export function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((each) => each !== false && each != null));
  return element;
}

/** Isolated, so that a right-to-left name cannot reorder the words round it. */
export const named = (label) => make("bdi", String(label));

export const address = (view, query) => `#${view}?${new URLSearchParams(query)}`;

export const classLink = (label) => make("a", { href: address("class", { label }) }, named(label));

export function counted(count, noun) {
  const plural = noun.endsWith("s") ? "es" : "s";
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : plural}`;
}

export const facts = ({ images, folders }) =>
  make("small", counted(images, "photo"), folders.length > 0 && [" · ", named(folders.join(" / "))]);

export function percent(chance) {
  if (chance > 0.99) return ">99%";
  return chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`;
}

/** The server's messages begin in lower case. One that begins with a file's name is left so. */
export const sentence = (text) =>
  text.replace(/^[a-z]+\b(?![.:_-])/, (word) => word[0].toUpperCase() + word.slice(1));
