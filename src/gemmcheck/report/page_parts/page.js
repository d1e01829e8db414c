"use strict";
// Pictures of wrong elements, copy buttons, and the addresses of entries. Text reaches the page only as text nodes.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// `picture` holds rows of digits, from 0 (all right) to 9 (all wrong).
function drawPicture(figure, picture) {
  const rows = picture.split(" ");
  const cell = Math.floor(160 / Math.max(rows.length, rows[0].length));
  const canvas = Object.assign(element("canvas"), { width: cell * rows[0].length, height: cell * rows.length });
  const pen = canvas.getContext("2d");
  pen.fillStyle = colour("new");
  rows.forEach((digits, row) => [...digits].forEach((digit, column) => {
    pen.globalAlpha = digit === "0" ? 0 : 0.37 + 0.07 * digit; // one wrong element must still show
    pen.fillRect(column * cell, row * cell, cell, cell);
  }));
  figure.append(canvas, element("figcaption", "", "Wrong elements of the output: M down, N across"));
  return figure;
}

for (const figure of document.querySelectorAll("[data-picture]")) drawPicture(figure, figure.dataset.picture);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected"; // a page served over plain HTTP has no clipboard
  }
  clearTimeout(target.reset);
  target.reset = setTimeout(() => { target.textContent = "Copy"; }, 1500);
});

// An entry that the address names is opened, together with the lists around it.
function reveal() {
  const entry = document.getElementById(location.hash.slice(1));
  if (!entry?.matches(".card")) return;
  for (let node = entry; node; node = node.parentElement) if (node.matches("details")) node.open = true;
  entry.scrollIntoView();
}
addEventListener("hashchange", reveal);
reveal();
