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

async function refresh() {
  const shown = document.querySelector("[data-refresh]");
  if (!shown) return;
  if (!document.hidden) {
    const text = await fetch(location.href).then((answer) => answer.text(), () => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(shown.id);
    if (fresh) shown.replaceWith(fresh);
    else shown.classList.add("stale");
    showLocalTimes();
  }
  setTimeout(refresh, 5000);
}

showLocalTimes();
setTimeout(refresh, 5000);
