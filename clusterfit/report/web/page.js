// DOM helpers, copy buttons, downloads and printing. User-supplied text only ever becomes a text node.

const COPY_FEEDBACK_MS = 1500;

const getElement = id => document.getElementById(id);
const readPageData = () => JSON.parse(getElement("page-data").textContent);
const getColour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const formatCount = count => count.toLocaleString("en");

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function downloadBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createElement("a", {href, download: fileName}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Copy the text of the element that `button` names. Without clipboard access, select it instead. */
async function copyText(button) {
  const source = getElement(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected: press Ctrl+C";
  }
  setTimeout(() => { button.textContent = "Copy"; }, COPY_FEEDBACK_MS);
}

document.documentElement.classList.add("scripted");
addEventListener("click", ({target}) => { if (target.dataset?.copy) copyText(target); });
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => { for (const details of closed) details.open = false; }, {once: true});
});
