// Shows what page.py sends, and reports the pointer. Gradio provides element, props, watch and trigger.
const [stage, frame, picture, original, wipe, ink, brush, strip] = [
  "stage", "frame", "picture", "original", "wipe", "ink", "brush", "strip",
].map((name) => element.querySelector("." + name));
const say = (name, text) => (element.querySelector("." + name).textContent = text);
const REST_MS = 250; // a draft is finished once the controls have rested this long
const CLICK_PIXELS = 6;
let turn = -1, shown = -1, resting, points = null;

function showStrip(names, current) {
  for (let index = strip.children.length; index < names.length; index++) {
    const button = strip.appendChild(document.createElement("button"));
    const thumbnail = { src: "thumbnails/" + index, alt: names[index], title: names[index], loading: "lazy" };
    button.append(Object.assign(new Image(), thumbnail));
    button.onclick = () => {
      stage.classList.add("busy");
      trigger("select", { index });
    };
  }
  [...strip.children].forEach((button, index) => button.setAttribute("aria-pressed", index === current));
}

function show() {
  const view = props.value;
  if (view.draft) {
    clearTimeout(resting);
    resting = setTimeout(() => trigger("apply"), REST_MS);
  }
  if (!(view.turn > turn)) return;
  turn = view.turn;
  if (view.current !== shown) original.removeAttribute("src");
  shown = view.current;
  if (view.picture) picture.src = view.picture;
  if (view.original) original.src = view.original;
  if (!points) ink.width = 0;
  stage.classList.toggle("empty", !view.names.length);
  stage.classList.toggle("busy", Boolean(view.draft));
  stage.classList.toggle("failed", Boolean(view.problem));
  stage.dataset.turn = turn;
  say("time", view.time ?? "");
  say("caption", view.problem ?? view.caption ?? "");
  showStrip(view.names, view.current);
}
watch("value", show);
show(); // the first view may have come before this script ran

picture.onload = () => frame.style.setProperty("--shape", picture.naturalWidth / picture.naturalHeight);
wipe.oninput = () => frame.style.setProperty("--wipe", wipe.value + "%");

const tools = [...element.querySelectorAll("button[data-tool]")];
function pick(tool) {
  stage.dataset.tool = tool.dataset.tool;
  tools.forEach((other) => other.setAttribute("aria-pressed", other === tool));
  say("hint", tool.dataset.hint);
}
tools.forEach((tool) => (tool.onclick = () => pick(tool)));
pick(tools[0]);

function correct(correction) {
  stage.classList.add("busy");
  trigger("edit", correction);
}
for (const button of element.querySelectorAll("[data-action]")) {
  button.onclick = () => correct({ action: button.dataset.action });
}

function trace(event) {
  const box = ink.getBoundingClientRect();
  points.push([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
  Object.assign(ink, { width: box.width, height: box.height });
  const pen = ink.getContext("2d"), line = points.map(([x, y]) => [x * box.width, y * box.height]);
  const [[left, top], [right, bottom]] = [line[0], line.at(-1)];
  Object.assign(pen, { lineCap: "round", lineJoin: "round", lineWidth: 2, strokeStyle: "#fbbf24" });
  if (stage.dataset.tool === "windows") {
    pen.strokeRect(left, top, right - left, bottom - top);
  } else {
    pen.lineWidth = brush.value * Math.max(box.width, box.height);
    pen.strokeStyle = stage.dataset.tool === "sky" ? "#38bdf899" : "#fb718599";
    pen.moveTo(left, top);
    line.forEach((point) => pen.lineTo(...point));
    pen.stroke();
  }
  return Math.min(Math.abs(right - left), Math.abs(bottom - top)) > CLICK_PIXELS;
}
ink.onpointerdown = (event) => {
  if (event.button) return;
  ink.setPointerCapture(event.pointerId);
  points = [];
  trace(event);
};
ink.onpointermove = (event) => points && trace(event);
ink.onpointercancel = () => ((points = null), (ink.width = 0));
ink.onpointerup = (event) => {
  if (!points) return;
  const isBox = trace(event), tool = stage.dataset.tool;
  correct({ action: tool === "windows" ? (isBox ? "box" : "switch") : tool, points, width: Number(brush.value) });
  points = null;
};

// Files dropped anywhere go to the button that adds photos, unless the look's own drop zone takes them.
const chooser = () => document.querySelector("#add").parentElement.querySelector("input[type=file]");
element.querySelector(".invitation").onclick = () => chooser().click();
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.target.closest("#like") || !event.dataTransfer.files.length) return;
  chooser().files = event.dataTransfer.files;
  chooser().dispatchEvent(new Event("change", { bubbles: true }));
});
