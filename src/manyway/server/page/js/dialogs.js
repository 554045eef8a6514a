import { make } from "./dom.js";

/** Resolves to what `submit` returns, or to undefined if the dialog is dismissed. */
export function ask({ title, body, action, style = "", submit = () => true }) {
  return new Promise((resolve) => {
    const cancel = make("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const heading = make("h2", title);
    const form = make(
      "form.stack",
      heading,
      body,
      make("div.actions", cancel, action && make(`button.primary${style}`, { autofocus: !style }, action)),
    );
    const dialog = make("dialog.card", { ariaLabel: heading.textContent }, form);
    form.onsubmit = async (event) => {
      event.preventDefault();
      resolve(await submit(event.submitter));
      dialog.close();
    };
    dialog.onclose = () => {
      dialog.remove();
      resolve();
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const confirmed = (title, text, action) => ask({ title, body: make("p", text), action, style: ".danger" });

export function askText(title, action, properties, hint) {
  const input = make("input", { required: true, autofocus: true, ...properties });
  const answer = ask({ title, body: [hint, input], action, submit: () => input.value.trim() });
  input.select();
  return answer;
}
