// Keys, copying and printing. Every page works without this script.
"use strict";

const usesKeys = () => localStorage.getItem("keys") !== "off";
// The second half of a double tap would land on the next comment, which nobody has read.
const SETTLING_MS = 500;
let sent = false;

// On an Arabic or a Russian layout, and for digits on a French one, a key counts by its place on the keyboard.
const keyOf = (event) =>
  (/^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)(?=.$)/, "")).toLowerCase();

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  // A key that is held down must not decide one comment after another.
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !usesKeys()) return;
  const button = document.querySelector(`[data-key="${CSS.escape(keyOf(event))}"]`);
  if (button) {
    event.preventDefault();
    button.click();
  }
});

addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sent) event.preventDefault();
  sent = true;
  // The visitor may have stopped the page from loading.
  setTimeout(() => (sent = false), 5000);
});
addEventListener("pageshow", () => (sent = false));

// When its own session has ended, a sign-in proxy sends a form on to another site, and the browser stops it silently.
addEventListener("securitypolicyviolation", (event) => {
  if (event.effectiveDirective !== "form-action") return;
  const notice = document.querySelector("#signed-out");
  notice.hidden = false;
  notice.scrollIntoView();
});

const settling = document.querySelectorAll("[data-settles] button");
for (const button of settling) button.disabled = true;
setTimeout(() => settling.forEach((button) => (button.disabled = false)), SETTLING_MS);

const more = document.querySelector("#more");
if (more) {
  const end = document.querySelector("#end");
  const showMore = () => (more.hidden = end.getBoundingClientRect().top <= Math.min(
    innerHeight, document.querySelector(".controls").getBoundingClientRect().top));
  showMore();
  addEventListener("scroll", showMore);
  addEventListener("resize", showMore);
}

const keys = document.querySelector("#keys");
const showKeys = () => document.body.classList.toggle("no-keys", !usesKeys());
showKeys();
if (keys) {
  keys.closest("[hidden]").hidden = false;
  keys.checked = usesKeys();
  keys.onchange = () => {
    localStorage.setItem("keys", keys.checked ? "on" : "off");
    showKeys();
  };
}

for (const button of document.querySelectorAll("[data-copy]")) {
  const text = document.getElementById(button.dataset.copy);
  button.hidden = false;
  button.onclick = async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that is not served over HTTPS.
      button.textContent = "Selected; now copy it";
    }
  };
}

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.onclick = () => print();
}
