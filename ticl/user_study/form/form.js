// The three pages (welcome, trial, done) and the moves between them.
const answerButtons = [...element("scale").children];
const query = new URLSearchParams(location.search);
const linkedRater = ["rater", "PROLIFIC_PID", "workerId"]
  .map((name) => [...(query.get(name) ?? "").replace(/[\p{C}\p{Z}]+/gu, " ")].slice(0, 100).join("").trim())
  .find(Boolean);
const randomName = () => "r" + [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");

// A press counts only this long after the last one, and after the pictures appeared. Any sooner, it is
// the second half of a double press, and would answer a trial that the rater has not seen.
const PAUSE_MS = 500;
const GLANCE_MS = 300;

let session = null; // null on the welcome page
let position = 0;
let shownAt = null; // null until the trial's pictures are visible
let pressedAt = -Infinity;
let unlockTimer;
let showing = 0; // counts calls of `show`, so that a slow load cannot finish after a later one

const opensAt = () => (shownAt === null ? Infinity : Math.max(pressedAt + PAUSE_MS, shownAt + GLANCE_MS));

// Not `disabled`, because presses on a locked button must still be heard to prolong the pause.
function showLock() {
  const wait = opensAt() - performance.now();
  for (const button of answerButtons) button.setAttribute("aria-disabled", wait > 0);
  clearTimeout(unlockTimer);
  if (wait > 0 && wait < Infinity) unlockTimer = setTimeout(showLock, wait + 1);
}

function highlight(score) {
  for (const button of answerButtons) button.setAttribute("aria-pressed", Number(button.value) === score);
}

function showStatus() {
  if (!session) return;
  let status = position < form.practice.length ? "Practice: this answer does not count." : "";
  if (!storageWorks) status = "This browser does not store answers, so keep the page open.";
  if (offline) status = "No connection. Your answers are kept and will be sent.";
  element("status").textContent = status;

  const byHand = !served || offline;
  let outcome = unsent(session).length ? "Sending your answers…" : "Your answers have been sent.";
  if (byHand) outcome = "One last step: download your answers and send the file to whoever invited you.";
  if (offline) outcome = `Some answers could not be sent yet. ${outcome}`;
  element("outcome").textContent = outcome;
  element("download").classList.toggle("primary", byHand);
}

// The page cannot know who has opened it, so it never resumes by itself.
function showWelcome() {
  const isNewLink = linkedRater && !sessions.has(linkedRater);
  const earlier = [...sessions.values()]
    .filter((one) => !isNewLink && (!one.linked || one.rater === linkedRater))
    .sort((first, second) => second.started - first.started);
  element("earlier").hidden = !earlier.length;
  element("sessions").replaceChildren(...earlier.map((one) => {
    const total = sequence(one).length;
    const when = new Date(one.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const button = document.createElement("button");
    button.append(
      answered(one) < total ? `Continue: ${answered(one)} of ${total} answered` : "Open the finished answers",
      Object.assign(document.createElement("small"), { textContent: one.linked || !one.started ? one.rater : `Started ${when}` }),
    );
    button.onclick = () => enter(one);
    return button;
  }));
  element("start").textContent = earlier.length ? "I am someone else: start afresh" : "Start";
  element("start").classList.toggle("primary", !earlier.length);
  element("start").disabled = false;
}

// The time can change from one trial to the next, so it must catch the eye.
function ask({ question, when }) {
  const bold = () => Object.assign(document.createElement("b"), { textContent: when });
  element("question").replaceChildren(...question.split(when).flatMap((part, n) => (n ? [bold(), part] : part)));
}

async function showTrial(turn) {
  const trials = sequence(session);
  const trial = trials[position];
  const practice = form.practice.length;
  element("count").textContent = position < practice
    ? `Practice ${position + 1} of ${practice}`
    : `${position - practice + 1} of ${trials.length - practice}`;
  element("progress").value = position / trials.length;
  element("back").disabled = position === 0;
  element("forward").hidden = element("catch-up").hidden = position >= answered(session);
  ask(form.trials[trial]);
  highlight(session.votes[trial]?.score);
  element("stage").dataset.state = "loading";
  const loaded = await loadPictures(trial);
  if (turn !== showing) return;
  element("stage").dataset.state = loaded ? "shown" : "failed";
  if (!loaded) return;
  fit();
  shownAt = performance.now();
  showLock();
  trials.slice(position + 1, position + 3).forEach(preload);
}

function show() {
  const page = !session ? "welcome" : position < sequence(session).length ? "trial" : "done";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== page;
  showing += 1;
  shownAt = null;
  showLock();
  showStatus();
  if (page === "welcome") showWelcome();
  else if (page === "trial") showTrial(showing);
  else element("code").textContent = form.code ?? personalCode(session.rater);
}

// Anywhere from the first trial to the first that has no answer.
function goTo(place) {
  const allowed = Math.max(0, Math.min(place, answered(session)));
  if (allowed === position) return;
  position = allowed;
  show();
}

function enter(chosen) {
  session = chosen;
  position = chosen ? answered(chosen) : 0;
  show();
}

function vote(score) {
  const now = performance.now();
  const counts = now >= opensAt();
  pressedAt = now;
  if (counts) {
    const stimulus = sequence(session)[position];
    const before = session.votes[stimulus] ?? { milliseconds: 0, at: 0 };
    const milliseconds = before.milliseconds + Math.round(now - shownAt);
    session.votes[stimulus] = { stimulus, score, milliseconds, at: Math.max(Date.now(), before.at + 1) };
    position += 1;
    shownAt = null;
    save(session);
    send(showStatus);
    highlight(score);
    setTimeout(show, 160); // long enough to see the choice
  }
  showLock();
}

async function chooseList(rater) {
  const lists = form.lists.length;
  const number = [query.get("list"), rater].find((text) => /^0*[1-9]\d{0,3}$/.test(text));
  if (number) return (number - 1) % lists;
  const byName = fingerprint(rater) % lists;
  return served ? post("join", response(rater, [])).then((reply) => reply.list, () => byName) : byName;
}

element("start").onclick = async () => {
  element("start").disabled = true;
  const linked = Boolean(linkedRater) && !sessions.has(linkedRater);
  const rater = linked ? linkedRater : randomName();
  save({ rater, linked, started: Date.now(), list: await chooseList(rater), votes: {} });
  enter(sessions.get(rater));
};
// A page is not told whether a download worked, so only the server's receipt spares the warning.
element("next-rater").onclick = () => {
  if (served && !unsent(session).length) return enter(null);
  element("file").textContent = fileName(session);
  element("warning").showModal();
};
element("leave").onclick = () => enter(null);
element("download").onclick = element("download-again").onclick = () => download(session);
element("back").onclick = element("revise").onclick = () => goTo(position - 1);
element("forward").onclick = () => goTo(position + 1);
element("catch-up").onclick = () => goTo(Infinity);
element("retry").onclick = show;
for (const button of answerButtons) button.onclick = () => vote(Number(button.value));
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (element("trial").hidden || element("zoom").open) return;
  // `code` is for keyboards that need Shift for digits.
  const button = answerButtons.find(({ value, firstChild: label }) =>
    [value, label.textContent].includes(event.key.toUpperCase()) || event.code === `Digit${value}`);
  const step = { ArrowLeft: -1, Backspace: -1, ArrowRight: 1, End: Infinity }[event.key];
  if (button) vote(Number(button.value));
  else if (step) goTo(position + step);
});
// The same rater in a second tab: follow it, or this tab would save over its answers.
addEventListener("storage", (event) => {
  load(event.key);
  if (!session || event.key === storagePrefix + session.rater) enter(session);
});

const trialCount = form.practice.length + form.lists[0].length;
const minutes = Math.ceil(trialCount / 10);
element("length").textContent = `There are ${trialCount} questions, which take about ${minutes} minute${minutes > 1 ? "s" : ""}.`
  + (form.practice.length ? " The first ones are for practice." : "");
show();
send(showStatus);
if (element("earlier").hidden) element("start").focus({ focusVisible: false, preventScroll: true });
