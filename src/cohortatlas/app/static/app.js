// Posts the page's form, and swaps in the [data-live] parts of the answer that have changed.
const form = document.querySelector("form");
const [working, offline] = ["working", "offline"].map((id) => document.getElementById(id));
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const drawn = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));
let queue = Promise.resolve();
let waiting = 0;

// One request at a time, so that each starts from the page that the last one left.
function send(extra = {}, { working: note, reveal } = {}) {
  waiting += 1;
  form.ariaBusy = "true";
  const timer = setTimeout(announce, note ? 0 : 400, note ?? "Working…");
  queue = queue
    .then(() => exchange(extra))
    .then(() => (offline.hidden = true), () => (offline.hidden = false))
    .then(() => {
      clearTimeout(timer);
      if (reveal) show(document.getElementById(reveal));
      if (--waiting) return;
      working.hidden = true;
      form.ariaBusy = "false";
    });
}

async function exchange(extra) {
  const body = new URLSearchParams([...new FormData(form), ...Object.entries(extra)]);
  const response = await fetch(location.href, { method: "POST", body });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement.id;
  for (const part of liveParts(page)) {
    // A part with fields is always redrawn, since the user may have changed them.
    if (drawn.get(part.id) === part.outerHTML && !part.querySelector("input")) continue;
    drawn.set(part.id, part.outerHTML);
    replace(document.getElementById(part.id), part);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function replace(old, part) {
  const { scrollLeft = 0, scrollTop = 0 } = old.querySelector(".scroll") ?? {};
  old.replaceWith(part);
  part.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
}

function announce(note) {
  working.textContent = note;
  working.hidden = false;
}

function show(part) {
  const { top } = part.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) part.scrollIntoView();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { name, value, dataset } = event.submitter;
  send(name ? { [name]: value } : {}, dataset);
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  event.target.closest("[data-enter]")?.querySelector("button").click();
});

form.addEventListener("input", ({ target }) => target.closest("[data-auto]") && send());

form.addEventListener("click", (event) => {
  const mark = event.target.closest("[data-name]");
  const map = event.target.closest("[data-picks]");
  const link = event.target.closest("a[data-working]");
  if (mark) send({ [mark.dataset.name]: mark.dataset.value });
  if (link) announce(link.dataset.working);
  if (map) {
    const at = new DOMPoint(event.clientX, event.clientY);
    const { x, y } = at.matrixTransform(map.getScreenCTM().inverse());
    send({ x, y });
  }
});

addEventListener("pagehide", () => (working.hidden = true));
