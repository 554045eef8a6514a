import { AnswerCard } from "./answer.js";
import { photograph } from "./camera.js";
import { button, chooseFiles } from "./controls.js";
import { fill, make } from "./dom.js";

const answers = make("div.answers.stack");
const choose = button(".primary", "Choose pictures", async () => void identify(await chooseFiles()));

function clear() {
  fill(answers);
  choose.focus();
}

// Made once, so that the answers are still here after a look at a class.
const intake = make(
  "section.intake",
  make("hgroup", make("h1", "What is this?"), make("p.soft", "Drop or paste a picture anywhere on this page.")),
  make(
    "div.actions",
    choose,
    button("", "Take a photo", async () => void identify(await photograph())),
    button(".quiet.clear", "Clear", clear),
  ),
);

export const identifyView = (place) => fill(place, intake, answers);

async function identify(files) {
  if (!files.length) return;
  // By the address, since the view follows it only a moment later.
  if (location.hash) location.hash = "identify";
  const cards = files.map((file) => new AnswerCard(file));
  answers.prepend(...cards.map((card) => card.element));
  scrollTo(0, 0);
  // In turn, so that a large drop leaves the browser connections for thumbnails.
  for (const card of cards) if (card.element.parentNode) await card.ask();
}

function dragging(event, over) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", over);
}

addEventListener("dragover", (event) => dragging(event, true));
addEventListener("dragleave", (event) => dragging(event, false));
addEventListener("drop", (event) => {
  dragging(event, false);
  identify([...event.dataTransfer.files]);
});
addEventListener("paste", (event) => identify([...event.clipboardData.files]));
