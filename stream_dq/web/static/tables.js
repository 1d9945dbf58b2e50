// Adds to the tables: a cluster keeps its place over a decision, and two hits can be ticked.

const sheet = document.querySelector("[data-keep-place]");
if (sheet) {
  const key = `place ${sheet.dataset.keepPlace}`;
  const [left, top, y] = JSON.parse(sessionStorage.getItem(key)) ?? [];
  sessionStorage.removeItem(key);
  if (y !== undefined) sheet.scrollTo(left, top), scrollTo(0, y);
  addEventListener("submit", () => {
    sessionStorage.setItem(key, JSON.stringify([sheet.scrollLeft, sheet.scrollTop, scrollY]));
  });
  // A link to a record must not leave it under the header.
  sheet.style.scrollPaddingTop = `${sheet.querySelector("thead").offsetHeight}px`;
}

// A third tick replaces the oldest.
const ticked = [];
for (const cell of document.querySelectorAll(".tick")) {
  cell.addEventListener("click", (event) => event.stopPropagation());
  cell.addEventListener("change", ({ target }) => {
    if (target.checked) ticked.push(target);
    else if (ticked.includes(target)) ticked.splice(ticked.indexOf(target), 1);
    if (ticked.length > 2) ticked.shift().checked = false;
  });
}

// Behind a proxy, only the browser knows whether the address starts with https.
for (const origin of document.querySelectorAll("[data-origin]")) origin.textContent = location.origin;
