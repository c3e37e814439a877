// Posts the page's form on every change, and swaps in the [data-live] parts of the reply.
// No visible field lies in such a part, so a reply cannot disturb typing.
const form = document.querySelector("form");
const byId = (id) => document.getElementById(id);
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const drawn = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));
// The server keeps the form under this name. The name is all that the browser stores.
const tab = crypto.randomUUID();
const jobs = [];
// For each field that the user has changed, the count of all changes at that moment.
const edited = new Map();
let edits = 0;
let isRunning = false;
let isUnanswered = false;
let isPressed = false;
let timer;

// A job without `do` only asks for the answer to the form, so one that still waits will serve.
function send(fields = {}, options = {}) {
  const last = jobs.at(-1);
  const isQuestion = !fields.do || fields.do === "suggest";
  if (!(isQuestion && last && !last.isSent && last.fields.do === fields.do)) {
    jobs.push({ fields, edits, ...options });
  }
  if (options.working) announce(options.working);
  if (!isRunning) work();
  showState();
}

// One request at a time, so that each starts from the page that the last one left.
async function work() {
  isRunning = true;
  timer = setTimeout(() => byId("working").hidden && announce("Working…"), 400);
  try {
    for (; jobs.length; jobs.shift()) await exchange(jobs[0]);
    byId("offline").hidden = true;
  } catch (error) {
    // What never arrived is sent again with the next change. What was refused is not.
    if (error.cause === "refused") jobs[0] = { fields: {} };
    jobs[0].isSent = false;
    byId("offline").hidden = false;
  }
  isRunning = false;
  clearTimeout(timer);
  byId("working").hidden = true;
  showState();
}

function showState() {
  form.ariaBusy = String(isRunning);
  form.classList.toggle("stale", isUnanswered || jobs.some(({ fields }) => fields.do !== "suggest"));
}

function post(fields, options = {}) {
  const body = new URLSearchParams(new FormData(form));
  for (const [name, value] of Object.entries({ ...fields, tab })) body.set(name, value);
  return fetch(location.href, { method: "POST", body, ...options });
}

async function exchange(job) {
  job.isSent = true;
  const response = await post(job.fields);
  if (!response.ok) throw new Error(response.statusText, { cause: "refused" });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  sessionStorage.setItem(location.pathname, tab);
  if (job.fields.do !== "suggest") isUnanswered = !page.querySelector("[data-page]");
  const later = jobs.slice(1).map(({ fields }) => fields.do);
  if (job.fields.do === "suggest" ? later.length : !job.fields.do && later.includes(undefined)) return;
  setFields(JSON.parse(page.getElementById("changes")?.dataset.fields ?? "{}"), job);
  for (const part of liveParts(page)) {
    if (drawn.get(part.id) === part.outerHTML) continue;
    drawn.set(part.id, part.outerHTML);
    replace(byId(part.id), part);
  }
  markMistakes();
  // A mistake beside the button matters more than the result that was asked for.
  if (job.reveal && !job.row?.querySelector(".says .problem")) reveal(byId(job.reveal));
}

function markMistakes() {
  for (const field of form.querySelectorAll("input[aria-describedby]")) {
    const says = byId(`${field.name}-says`);
    const isWrong = Boolean(says.querySelector(".problem")?.offsetParent);
    field.ariaInvalid = String(isWrong);
    if (isWrong && field === document.activeElement) says.scrollIntoView({ block: "nearest" });
  }
}

// "13" may be on its way to "130", so its message waits until the user leaves or ends the field.
function endTyping(but) {
  const fields = [...form.querySelectorAll(".typing")].filter((field) => field !== but);
  for (const field of fields) field.classList.remove("typing");
  if (fields.length) markMistakes();
}

// Sets the fields that the reply names, but none that the user has changed since asking for it.
function setFields(changes, job) {
  for (const [name, values] of Object.entries(changes)) {
    if (edited.get(name) > job.edits) continue;
    for (const field of form.querySelectorAll(`[name="${CSS.escape(name)}"]`)) {
      if (field.type === "checkbox") field.checked = values.includes(field.value);
      else if (field.value !== values[0]) field.value = values[0];
    }
  }
}

// Keeps the keyboard's place, the scrolling, and what the user has folded or unfolded.
function replace(old, part) {
  if (!old) return;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const { scrollLeft = 0, scrollTop = 0 } = old.querySelector(".scroll") ?? {};
  const folds = [...old.querySelectorAll("details[id]")];
  old.replaceWith(part);
  part.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  for (const { id, open } of folds) byId(id)?.toggleAttribute("open", open);
  if (!focused) return;
  const heir = byId(focused.id) ?? byId(part.dataset.heir) ?? Object.assign(part, { tabIndex: -1 });
  heir.focus({ preventScroll: true });
}

function announce(note) {
  byId("working").textContent = note;
  byId("working").hidden = false;
}

function reveal(part) {
  if (part.hidden) return;
  const { top } = part.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) part.scrollIntoView();
}

// An action takes its text, and the [data-seen] fields, as they are at the moment of the click.
function act(control) {
  const { dataset, value } = control;
  const fields = { do: dataset.do ?? value, on: byId(dataset.takes)?.value ?? dataset.on ?? "" };
  for (const seen of form.querySelectorAll("[data-seen]")) fields[seen.name] = seen.value;
  if (dataset.clears) Object.assign(byId(dataset.clears), { value: "" }).focus();
  const { working, reveal } = dataset;
  send(fields, { working, reveal, row: control.closest("[data-enter]") });
}

function dismiss() {
  byId("said").replaceChildren();
  drawn.delete("said");
}

function noteEdit(field) {
  edited.set(field.name, ++edits);
  // A confirmation is of one value, and lapses even if the same is typed again before any reply.
  const confirmation = form.elements[`${field.name}-confirmed`];
  if (confirmation) edited.set(Object.assign(confirmation, { value: "" }).name, edits);
  send(field.matches("[data-suggests]") ? { do: "suggest" } : {});
}

function isChanged(field) {
  if (field.type === "checkbox") return field.checked;
  const first = field.options && (field.querySelector("[selected]") ?? field.options[0]);
  return field.value !== (first?.value ?? field.defaultValue);
}

form.addEventListener("input", ({ target }) => {
  if (target.matches("input[aria-describedby]")) target.classList.add("typing");
  noteEdit(target);
});

// A message that appeared between a press and its release would move the control from under it.
form.addEventListener("focusout", () => isPressed || endTyping());
addEventListener("mousedown", () => (isPressed = true));
addEventListener("mouseup", () => {
  isPressed = false;
  setTimeout(() => endTyping(document.activeElement));
});

form.addEventListener("click", ({ target }) => {
  const control = target.closest("button[name=do], [data-do]");
  const link = target.closest("a[data-working]");
  if (control && control.ariaDisabled !== "true") act(control);
  if (link) announce(link.dataset.working);
  if (target.closest("[data-shows]")) byId(target.closest("[data-shows]").dataset.shows).focus();
  if (target.id === "dismiss") dismiss();
  if (target.id === "retry") send();
});

form.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" || key === "ArrowDown") endTyping();
  const chooser = target.closest(".search, .field:has(.confirm)");
  if (key === "Escape") dismiss();
  if (key === "Enter" && target.matches("input") && !event.isComposing) {
    target.closest("[data-enter]")?.querySelector("button").click();
  } else if ((key === "Enter" || key === " ") && target.matches("g[data-do]")) {
    act(target);
  } else if (chooser && (key === "ArrowDown" || key === "ArrowUp")) {
    const stops = [...chooser.querySelectorAll("input:not([type=hidden]), #suggestions button, .confirm")];
    stops[stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
  } else return;
  event.preventDefault();
});

form.addEventListener("act", ({ detail }) => send(detail));

addEventListener("pagehide", () => {
  byId("working").hidden = true;
  const isUnsent = jobs.some(({ fields }) => !fields.do || fields.do === "suggest");
  if (isUnsent) post({}, { keepalive: true }).catch(() => {});
});

if (form.matches("[data-page]")) {
  const earlier = sessionStorage.getItem(location.pathname);
  if (earlier) send({ do: "recall", on: earlier });
  else sessionStorage.setItem(location.pathname, tab);
  // Over a slow link, the user may have begun to type before this script arrived.
  [...form.querySelectorAll("input, select")].filter(isChanged).forEach(noteEdit);
}
