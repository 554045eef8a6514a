import { make } from "./dom.js";
import { complain } from "./notices.js";

/** Shows that it is working, ignores a second click meanwhile, and reports a failure. */
export function button(style, text, work, properties = {}) {
  const element = make(`button${style}`, { type: "button", ...properties }, text);
  element.onclick = async () => {
    // Not `disabled`, which would drop the keyboard's focus.
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    const slow = setTimeout(() => element.classList.add("working"), 200);
    try {
      await work();
    } catch (error) {
      complain(error);
    }
    clearTimeout(slow);
    element.classList.remove("working");
    element.ariaDisabled = null;
  };
  return element;
}

/** Resolves to the files chosen, if any. With `capture`, a phone opens its camera. */
export function chooseFiles(properties = { multiple: true }) {
  const input = make("input", { type: "file", accept: "image/*,.heic,.heif", ...properties });
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...input.files]);
    input.click();
  });
}

export function pager(offset, size, total, goTo) {
  const [first, last, all] = [offset + 1, Math.min(offset + size, total), total].map((n) => n.toLocaleString("en"));
  return total > size && make(
    "nav.pager",
    { ariaLabel: "Pages" },
    button("", "Previous", () => goTo(Math.max(offset - size, 0)), { disabled: !offset }),
    make("span.soft", `${first}–${last} of ${all}`),
    button("", "Next", () => goTo(offset + size), { disabled: offset + size >= total }),
  );
}
