import * as api from "./api.js";
import { auditView } from "./audit.js";
import { classView } from "./class.js";
import { classesView } from "./classes.js";
import { button } from "./controls.js";
import { counted, fill, make, sentence } from "./dom.js";
import { identifyView } from "./identify.js";
import { complain } from "./notices.js";

const VIEWS = new Map([
  ["#identify", { draw: identifyView, tab: "#identify" }],
  ["#classes", { draw: classesView, tab: "#classes" }],
  ["#class", { draw: classView, tab: "#classes" }],
  ["#audit", { draw: auditView, tab: "#audit" }],
]);

const find = (selector) => document.querySelector(selector);

async function describeModel() {
  const { name, summary, trouble } = await api.overview();
  document.title = `${name} · manyway`;
  fill(find("#name"), name);
  fill(find("#size"), `${counted(summary.classes, "class")} · ${counted(summary.images, "photo")}`);
  fill(find("#trouble"), `Changes cannot be saved. ${trouble}`).hidden = !trouble;
}

async function route(event) {
  const [name, query] = location.hash.split("?");
  const { draw, tab } = VIEWS.get(name) ?? VIEWS.get("#identify");
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.hash === tab ? "page" : null;
  // Each visit has a place of its own, so a slow view cannot draw over a later one.
  const place = make("div.stack", { tabIndex: -1 }, make("p.empty.working", "Loading…"));
  fill(find("main"), place);
  if (event) place.focus();
  scrollTo(0, 0);
  try {
    await Promise.all([draw(place, Object.fromEntries(new URLSearchParams(query))), describeModel()]);
  } catch (error) {
    const words = make("span", { role: "alert" }, sentence(error.message));
    fill(place, make("p.banner.bad.spread", words, button("", "Try again", route)));
  }
}

addEventListener("hashchange", route);
addEventListener("modelchange", () => describeModel().catch(complain));
route();
