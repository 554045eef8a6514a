import { fill, make, sentence } from "./dom.js";

let timer;

function show(line, seconds) {
  const place = fill(document.querySelector("#notice"), line);
  clearTimeout(timer);
  timer = setTimeout(() => fill(place), 1000 * seconds);
}

export const tell = (...words) => show(make("p", ...words), 5);

export const complain = (error) => show(make("p.bad", sentence(error.message)), 10);
