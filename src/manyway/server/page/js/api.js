// The token goes in a header, never a cookie: a browser would add that to other sites' requests.
import { askText } from "./dialogs.js";
import { make } from "./dom.js";

let signingIn;

async function signIn() {
  const hint = localStorage.token
    ? make("p.bad", "That token was not accepted.")
    : make("p.soft", "Enter the token that this server was started with. This browser will remember it.");
  const field = { type: "password", ariaLabel: "Token", autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" };
  const token = await askText("This model is protected", "Sign in", field, hint);
  signingIn = null;
  if (!token) throw new Error("This model needs a token.");
  localStorage.token = token;
}

async function send(method, path, query, body) {
  const { token } = localStorage;
  const json = body?.constructor === Object;
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(json && { "Content-Type": "application/json" }),
    },
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) {
    if (token === localStorage.token) await (signingIn ??= signIn());
    return send(method, path, query, body);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered ${response.status}.`);
}

// A label may be a whole number with more digits than JavaScript keeps.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? context.source : value;

async function call(...request) {
  const text = await (await send(...request)).text();
  return text && JSON.parse(text, exact);
}

const change = (...request) => call(...request).finally(() => dispatchEvent(new Event("modelchange")));

function uploads(files) {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  return form;
}

export const overview = () => call("GET", "model");
export const predict = async (file) => (await call("POST", "predict", { evidence: 20 }, uploads([file])))[0];

export const listClasses = (query) => call("GET", "classes", query);
export const showClass = (label) => call("GET", "class", { label });
export const renameClass = (label, to, merge = false) =>
  change("PATCH", "class", { label }, { label: String(to), merge });
export const removeClass = (label) => change("DELETE", "class", { label });

export const thumbnail = async (id) => (await send("GET", `pictures/${id}`)).blob();
export const addPictures = (label, files) => change("POST", "pictures", { label }, uploads(files));
export const movePicture = (id, label, to) => change("PATCH", `pictures/${id}`, { label }, { label: String(to) });
export const removePicture = (id, label) => change("DELETE", `pictures/${id}`, { label });

export const startAudit = () => call("POST", "audit");
export const showAudit = (query) => call("GET", "audit", query);
