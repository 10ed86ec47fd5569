// Making the parts that scroll work by keyboard, as a whole page would.

const SCROLLING = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"];
const main = document.querySelector("main");

/** Keys scroll only what has the focus, and in a narrow window the cards are all in `main`. */
export function scrollByKeys() {
  addEventListener("keydown", ({ key, target }) => {
    if (SCROLLING.includes(key) && !target.closest("main, input, select")) main.focus();
  });
}

/** A message takes room from the controls, and must not push the focused one out of sight. */
export function keepFocusInView() {
  const observer = new ResizeObserver(() => {
    if (document.activeElement.matches("main :is(button, #lane)")) {
      document.activeElement.scrollIntoView({ block: "nearest" });
    }
  });
  for (const part of document.querySelectorAll("body, .banner, #answer")) observer.observe(part);
}
