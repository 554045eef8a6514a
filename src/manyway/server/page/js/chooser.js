import * as api from "./api.js";
import { ask } from "./dialogs.js";
import { facts, fill, make, named, sentence } from "./dom.js";
import { photo } from "./photos.js";

const choice = (value, picture, note) =>
  make("button", { value }, picture, make("span", named(value), note));

async function choicesFor(text, preferNew) {
  const { classes } = await api.listClasses({ search: text, limit: 8 });
  const choices = classes.map((each) => choice(each.label, photo(each.pictures[0].id), facts(each)));
  const exact = classes.findIndex(({ label }) => String(label) === text);
  if (exact >= 0) return [...choices.splice(exact, 1), ...choices];
  if (!text) return choices;
  const fresh = choice(text, make("span.plus", { ariaHidden: "true" }, "+"), make("small", "New class"));
  return preferNew ? [fresh, ...choices] : [...choices, fresh];
}

/** Search for a class or name a new one. Enter takes the first that is listed. */
export function chooseClass(title, { preferNew = false } = {}) {
  const input = make("input", { placeholder: "Search, or type a new name", ariaLabel: "Class" });
  const list = make("div.choices");
  let searching;

  input.oninput = () => {
    const mine = (searching = choicesFor(input.value.trim(), preferNew)
      .catch((error) => make("p.bad", sentence(error.message)))
      .then((choices) => mine === searching && fill(list, choices)));
  };
  input.onkeydown = list.onkeydown = async (event) => {
    const stops = [input, ...list.children];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const entering = event.key === "Enter" && event.target === input && !event.isComposing;
    if (step || entering) event.preventDefault();
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    // The list may still be that of an earlier keystroke.
    if (entering && input.value.trim() && (await searching)) list.firstChild.click();
  };
  input.oninput();
  return ask({ title, body: [input, list], submit: (pressed) => pressed.value });
}
