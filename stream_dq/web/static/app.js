// Every page works without this file. It adds keys, local times and a live overview.

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) {
    time.textContent = format.format(new Date(time.dateTime));
  }
}

// An element with data-key is focused or clicked by that key. A held key must not decide a queue.
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select, textarea")) {
    const leaves = event.key === "Escape" || (event.key === "Enter" && event.target.name === "note");
    if (leaves) event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.select(), target.focus();
  else target.click();
});

document.addEventListener("click", (event) => {
  const row = event.target.closest("tr[data-href]");
  if (row && !event.target.closest("a") && !getSelection().toString()) location = row.dataset.href;
});

// A double click makes one decision.
let sent = false;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sent) event.preventDefault();
  sent = true;
  setTimeout(() => (sent = false), 5000);
});

// Its second half can also land on the next question, which nobody has had time to read.
if (document.querySelector(".notice")) {
  for (const button of document.querySelectorAll("[data-answers] button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), 700);
  }
}

// Going back, or loading again, shows the same question as it stands now.
const question = document.querySelector("[data-address]");
if (question) history.replaceState(null, "", question.dataset.address);
addEventListener("pageshow", (event) => event.persisted && location.reload());

const REFRESH_MS = 5000;
// Longer than the server takes to report a state that does not answer.
const PATIENCE_MS = 10000;

// The page as it is now, or else why it cannot be had.
async function loadAgain(id) {
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (answer.status === 401) return { problem: "Your sign-in has ended.", signedOut: true };
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const told = page.querySelector("[role=alert]")?.textContent;
    return { fresh: page.getElementById(id), problem: told ?? `The server answers with error ${answer.status}.` };
  } catch {
    return { problem: "The server does not answer." };
  }
}

// What the reader has opened, scrolled or focused stays so.
function replaceInPlace(shown, fresh) {
  const kept = ["details", "summary", "a", ".sheet", ".scroll"].flatMap((selector) => {
    const twins = fresh.querySelectorAll(selector);
    return [...shown.querySelectorAll(selector)].slice(0, twins.length).map((old, at) => ({
      twin: twins[at], open: old.open, left: old.scrollLeft, top: old.scrollTop, focused: old === document.activeElement,
    }));
  });
  shown.replaceWith(fresh);
  for (const { twin, open, left, top, focused } of kept) {
    if (open) twin.open = true;
    twin.scrollTo(left, top);
    if (focused) twin.focus({ preventScroll: true });
  }
}

async function refresh() {
  const shown = document.querySelector("[data-refresh]");
  if (!shown) return;
  if (!document.hidden) {
    const { fresh, problem, signedOut } = await loadAgain(shown.id);
    const banner = document.getElementById("stale");
    banner.hidden = Boolean(fresh);
    banner.querySelector("span").textContent = fresh ? "" : problem;
    banner.querySelector("a").hidden = !signedOut;
    if (fresh) replaceInPlace(shown, fresh);
    else shown.classList.add("stale");
    showLocalTimes();
  }
  setTimeout(refresh, REFRESH_MS);
}

showLocalTimes();
setTimeout(refresh, REFRESH_MS);
