const element = (id) => document.getElementById(id);
const scoreButtons = [...element("scale").children];
const served = document.documentElement.dataset.collector === "yes";
const query = new URLSearchParams(location.search);
const address = (id) => `images/${id}.jpg`;

// Browsers can refuse storage. The form then still works, but cannot resume.
let storageWorks = true;
function remember(name, value) {
  try {
    localStorage.setItem(`${form.study}/${name}`, JSON.stringify(value));
  } catch {
    storageWorks = false;
  }
  return value;
}
function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${form.study}/${name}`));
  } catch {
    return null;
  }
}

function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

const linkedRater = ["rater", "PROLIFIC_PID", "workerId"]
  .map((name) => [...(query.get(name) ?? "").replace(/[\p{C}\p{Z}]+/gu, " ")].slice(0, 100).join("").trim())
  .find(Boolean);
const randomName = () => "r" + [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");
const rater = linkedRater ?? recall("visitor") ?? remember("visitor", randomName());
const fingerprint = crc32(`${form.study}/${rater}`);
const code = "C" + fingerprint.toString(16).toUpperCase().padStart(8, "0");
const state = recall(`rater/${rater}`) ?? { list: null, position: 0, votes: {}, downloaded: false };
const save = () => remember(`rater/${rater}`, state);
const sequence = () => [...form.practice, ...form.lists[state.list]];
const unsent = () => Object.values(state.votes).filter((vote) => !vote.sent);
let shownAt = null; // null while answers are not accepted
let showing = 0;

const response = (votes) => ({
  version: form.version,
  study: form.study,
  rater,
  votes: votes.map(({ sent, ...vote }) => vote),
});

async function post(route, body) {
  const reply = await fetch(route, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10000),
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

let sending = false;
let offline = false;
async function send() {
  if (!served || sending) return;
  sending = true;
  try {
    for (let votes = unsent(); votes.length; votes = unsent()) {
      await post("votes", response(votes));
      for (const vote of votes) vote.sent = true;
      save();
    }
    offline = false;
  } catch {
    offline = true;
    setTimeout(send, 2000);
  }
  sending = false;
  showStatus();
}

function showStatus() {
  const byHand = !served || offline;
  let status = state.position < form.practice.length ? "Practice: this answer does not count." : "";
  if (!storageWorks) status = "This browser does not store answers, so keep the page open.";
  if (offline) status = "No connection. Your answers are kept and will be sent.";
  element("status").textContent = status;

  let outcome = unsent().length ? "Sending your answers…" : "Your answers have been sent.";
  if (byHand) outcome = "One last step: download your answers and send the file to whoever invited you.";
  if (offline) outcome = `Some answers could not be sent yet. ${outcome}`;
  element("outcome").textContent = outcome;
  element("download").classList.toggle("primary", byHand);
  const delivered = state.downloaded || (served && !unsent().length);
  element("next-rater").hidden = Boolean(linkedRater) || !delivered;
}

async function chooseList() {
  const lists = form.lists.length;
  const number = [query.get("list"), linkedRater].find((text) => /^0*[1-9]\d{0,3}$/.test(text));
  if (number) return (number - 1) % lists;
  if (!served) return fingerprint % lists;
  return post("join", response([])).then((reply) => reply.list, () => fingerprint % lists);
}

// Side by side or stacked, whichever shows the pictures larger.
function fit() {
  const { clientWidth: width, clientHeight: height } = element("stage");
  const shape = element("original").naturalWidth / element("original").naturalHeight || 1;
  const [gap, caption] = [12, 22];
  const beside = Math.min((width - gap) / 2, (height - caption) * shape);
  const stacked = Math.min(width, ((height - gap) / 2 - caption) * shape);
  const size = Math.floor(Math.max(beside, stacked));
  element("pair").classList.toggle("stacked", stacked > beside);
  element("pair").style.cssText = `--width: ${size}px; --height: ${Math.floor(size / shape)}px`;
}

function accept(open) {
  shownAt = open ? performance.now() : null;
  for (const button of scoreButtons) button.disabled = !open;
}

function highlight(score) {
  for (const button of scoreButtons) button.setAttribute("aria-pressed", Number(button.value) === score);
}

// The time can change from one pair to the next, so it must catch the eye.
function ask({ question, when }) {
  const bold = () => Object.assign(document.createElement("b"), { textContent: when });
  element("question").replaceChildren(...question.split(when).flatMap((part, n) => (n ? [bold(), part] : part)));
}

async function show() {
  const turn = ++showing;
  const ids = state.list === null ? null : sequence();
  const page = ids === null ? "welcome" : state.position < ids.length ? "trial" : "done";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== page;
  accept(false);
  showStatus();
  if (page !== "trial") return;

  const id = ids[state.position];
  const practice = form.practice.length;
  element("count").textContent = state.position < practice
    ? `Practice ${state.position + 1} of ${practice}`
    : `${state.position - practice + 1} of ${ids.length - practice}`;
  element("progress").value = state.position / ids.length;
  element("back").disabled = state.position === 0;
  ask(form.trials[id]);
  element("failed").hidden = true;
  element("pair").classList.add("loading");
  highlight(state.votes[id]?.score);
  element("original").src = address(form.trials[id].source);
  element("edit").src = address(id);
  const loaded = await Promise.all([element("original").decode(), element("edit").decode()]).catch(() => null);
  if (turn !== showing) return;
  element("failed").hidden = Boolean(loaded);
  if (!loaded) return;
  fit();
  element("pair").classList.remove("loading");
  accept(true);
  for (const next of ids.slice(state.position + 1, state.position + 3)) {
    for (const picture of [next, form.trials[next].source]) new Image().src = address(picture);
  }
}

function vote(score) {
  if (shownAt === null) return;
  const stimulus = sequence()[state.position];
  const at = Math.max(Date.now(), (state.votes[stimulus]?.at ?? 0) + 1);
  state.votes[stimulus] = { stimulus, score, milliseconds: Math.round(performance.now() - shownAt), at };
  state.position += 1;
  state.downloaded = false;
  save();
  send();
  accept(false);
  highlight(score);
  setTimeout(show, 160); // shows the choice, and keeps a double tap from answering the next pair
}

function back() {
  if (state.position === 0) return;
  state.position -= 1;
  save();
  show();
}

element("start").onclick = async () => {
  element("start").disabled = true;
  state.list = await chooseList();
  save();
  show();
};
element("download").onclick = () => {
  const link = document.createElement("a");
  const text = JSON.stringify(response(Object.values(state.votes)));
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = `answers-${code}.json`;
  link.click();
  state.downloaded = true;
  save();
  showStatus();
};
element("next-rater").onclick = () => {
  remember("visitor", randomName());
  location.reload();
};
element("back").onclick = element("revise").onclick = back;
element("retry").onclick = show;
for (const button of scoreButtons) button.onclick = () => vote(Number(button.value));
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || element("trial").hidden) return;
  const digit = /^[1-5]$/.exec(event.key)?.[0] ?? /^Digit([1-5])$/.exec(event.code)?.[1];
  if (digit) vote(Number(digit));
  else if (event.key === "ArrowLeft" || event.key === "Backspace") back();
});
addEventListener("resize", fit);
// The same rater in a second tab: follow it, or this tab would save over its answers.
addEventListener("storage", (event) => {
  if (event.key !== `${form.study}/rater/${rater}` || !event.newValue) return;
  Object.assign(state, JSON.parse(event.newValue));
  show();
});

const pairs = form.practice.length + form.lists[0].length;
const minutes = Math.ceil(pairs / 10);
element("length").textContent = `There are ${pairs} pairs, which take about ${minutes} minute${minutes > 1 ? "s" : ""}.`
  + (form.practice.length ? " The first ones are for practice." : "");
element("code").textContent = form.code ?? code;
show();
send();
if (state.list === null) element("start").focus({ focusVisible: false, preventScroll: true });
