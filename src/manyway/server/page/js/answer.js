// One picture's card: what the model says, and ways to put it right.
import * as api from "./api.js";
import { chooseClass } from "./chooser.js";
import { button } from "./controls.js";
import { classLink, fill, make, named, percent, sentence } from "./dom.js";
import { showBlob, strip } from "./photos.js";

export class AnswerCard {
  #file;
  #verdict = make("div", { role: "status", tabIndex: -1 }, make("p.soft.working", "Looking…"));
  #details = make("div.stack");

  constructor(file) {
    this.#file = file;
    const picture = showBlob(make("img.photo", { alt: "" }), file);
    const figure = make("figure", picture, make("small", named(file.name)));
    this.element = make("article.card.answer", { ariaLabel: file.name }, figure, this.#verdict, this.#details);
  }

  /** `lesson` is what the model has just been taught from this card, if anything. */
  async ask(lesson) {
    try {
      const answer = await api.predict(this.#file);
      this.element.classList.toggle("unknown", !answer.known);
      fill(this.#verdict, lesson ? this.#receipt(lesson) : verdict(answer));
      fill(
        this.#details,
        make("ol", answer.top.map((guess) => this.#guess(guess, answer, lesson))),
        !lesson && this.#otherwise(answer),
      );
    } catch (error) {
      const title = make("h2", lesson ? "Saved, but no new answer" : "No answer");
      fill(this.#verdict, make("div.verdict.banner.bad", title, make("p", sentence(error.message))));
      fill(this.#details);
    }
  }

  async #again(lesson) {
    await this.ask(lesson);
    this.#verdict.focus();
  }

  async #teach(label) {
    if (label !== undefined) await this.#again((await api.addPictures(label, [this.#file]))[0]);
  }

  #guess({ label, probability }, { evidence }, lesson) {
    const bar = make("div");
    bar.style.width = `${100 * probability}%`;
    const name = make("div.spread", classLink(label), make("span.chance", percent(probability)));
    return make(
      "li.guess",
      make("div", name, make("div.bar", bar)),
      strip(label, { first: evidence.filter((each) => each.label === label).map(({ id }) => id) }),
      button("", "It’s this", () => this.#teach(label), { ariaLabel: `It’s this: ${label}`, disabled: !!lesson }),
    );
  }

  #otherwise({ known }) {
    const choose = (title, options) => async () => this.#teach(await chooseClass(title, options));
    return make(
      "div.actions",
      button(known ? "" : ".primary", "Teach a new class…", choose("Name the new class", { preferNew: true })),
      button("", "Pick another class…", choose("Which class is it?")),
    );
  }

  #receipt(lesson) {
    const leave = (label, then) => async () => {
      await api.removePicture(lesson.id, label);
      await this.#again(then);
    };
    const elsewhere = lesson.also_in.map((label) => {
      const rest = { ...lesson, new: false, also_in: lesson.also_in.filter((each) => each !== label) };
      const remove = button("", "Remove it there", leave(label, rest));
      return make("p.spread", make("span", "This photo is also in ", classLink(label), "."), remove);
    });
    const back = lesson.new ? button("", "Undo", leave(lesson.label)) : button("", "Change", () => this.#again());
    const words = make("div", make("h2", classLink(lesson.label)), make("p", "The model has learnt this photo."));
    return make("div.verdict.banner.good", make("div.spread", words, back), elsewhere);
  }
}

function verdict({ known, label, probability, shortlist, coarse }) {
  if (!known) {
    const text = "It is not like any class that the model knows. These come closest.";
    return make("div.verdict.banner.warning", make("h2", "Unknown"), make("p", text));
  }
  const doubt = shortlist.length > 1 && `, but it could be any of ${shortlist.length} classes`;
  const folder = coarse && [" It belongs under ", named(coarse), "."];
  const words = make("p.soft", `${percent(probability)} sure`, doubt, ".", folder);
  return make("div.verdict", make("h2", classLink(label)), words);
}
