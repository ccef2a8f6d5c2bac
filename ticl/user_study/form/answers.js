// Raters' answers: kept in this browser, and sent to the server if there is one.
const served = document.documentElement.dataset.collector === "yes";
const storagePrefix = `${form.study}/rater/`;
const sessions = new Map(); // by rater, for everyone who has started in this browser
let storageWorks = true; // browsers can refuse it; the form then works, but cannot resume
let offline = false;
let sending = false;

function load(storageKey) {
  if (!storageKey?.startsWith(storagePrefix)) return;
  const rater = storageKey.slice(storagePrefix.length);
  sessions.set(rater, Object.assign(sessions.get(rater) ?? { rater }, JSON.parse(localStorage.getItem(storageKey))));
}

function save(session) {
  sessions.set(session.rater, session);
  try {
    localStorage.setItem(storagePrefix + session.rater, JSON.stringify(session));
  } catch {
    storageWorks = false;
  }
}

try {
  Object.keys(localStorage).forEach(load);
} catch {
  storageWorks = false;
}

function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

const fingerprint = (rater) => crc32(`${form.study}/${rater}`);
const personalCode = (rater) => "C" + fingerprint(rater).toString(16).toUpperCase().padStart(8, "0");
const fileName = (session) => `answers-${personalCode(session.rater)}.json`;
const sequence = (session) => [...form.practice, ...form.lists[session.list]];
const answered = (session) => Object.keys(session.votes).length; // always the first trials, as none can be skipped
const unsent = (session) => Object.values(session.votes).filter((vote) => !vote.sent);

const response = (rater, votes) => ({
  version: form.version,
  study: form.study,
  rater,
  votes: votes.map(({ sent, ...vote }) => vote),
});

function download(session) {
  const link = document.createElement("a");
  const text = JSON.stringify(response(session.rater, Object.values(session.votes)));
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = fileName(session);
  link.click();
}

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

// Also sends what earlier raters left behind while there was no connection.
async function send(onDone) {
  if (!served || sending) return;
  sending = true;
  try {
    for (let session; (session = [...sessions.values()].find((one) => unsent(one).length)); ) {
      const votes = unsent(session);
      await post("votes", response(session.rater, votes));
      for (const vote of votes) vote.sent = true;
      save(session);
    }
    offline = false;
  } catch {
    offline = true;
    setTimeout(send, 2000, onDone);
  }
  sending = false;
  onDone();
}
