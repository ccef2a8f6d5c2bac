// The pictures of a trial: loading them, fitting them to the screen, and enlarging them.
const element = (id) => document.getElementById(id);
const address = (id) => `images/${id}.jpg`;
const pictures = [...element("pair").querySelectorAll("img")];
const pictureIds = (trial) => [form.trials[trial].source, ...(form.trials[trial].edits ?? [trial])];

// Resolves to whether all of them loaded.
function loadPictures(trial) {
  pictureIds(trial).forEach((id, n) => (pictures[n].src = address(id)));
  return Promise.all(pictures.map((picture) => picture.decode())).then(() => true, () => false);
}

function preload(trial) {
  for (const id of pictureIds(trial)) new Image().src = address(id);
}

// In a row, in a column, or with the original above a row of edits: whichever shows the pictures largest.
function fit() {
  const { clientWidth: width, clientHeight: height } = element("stage");
  const shape = pictures[0].naturalWidth / pictures[0].naturalHeight || 1;
  const [gap, caption] = [12, 22];
  const sizeIn = (columns, rows) =>
    Math.floor(Math.min((width + gap) / columns - gap, ((height + gap) / rows - gap - caption) * shape));
  const count = pictures.length;
  const sizes = { row: sizeIn(count, 1), column: sizeIn(1, count), above: sizeIn(count - 1, 2) };
  const size = Math.max(...Object.values(sizes));
  element("pair").dataset.layout = Object.keys(sizes).find((layout) => sizes[layout] === size);
  element("pair").style.cssText = `--width: ${size}px; --height: ${Math.floor(size / shape)}px`;
}

// Switching pictures keeps the scroll position, so the same spot can be compared.
function showEnlarged(picture) {
  Object.assign(element("enlarged"), { src: picture.src, alt: picture.alt });
  for (const [n, button] of [...element("switch").children].entries()) {
    button.setAttribute("aria-pressed", pictures[n] === picture);
  }
}

function enlarge(picture, event) {
  const width = Math.max(pictures[0].naturalWidth, 2 * picture.width);
  const height = (width * picture.height) / picture.width;
  element("enlarged").style.cssText = `width: ${width}px; height: ${height}px`;
  showEnlarged(picture);
  element("zoom").showModal();
  const view = element("view");
  view.scrollTo(
    (event.offsetX / picture.width) * width - view.clientWidth / 2,
    (event.offsetY / picture.height) * height - view.clientHeight / 2,
  );
}

for (const [n, picture] of pictures.entries()) {
  picture.parentElement.onclick = (event) => enlarge(picture, event);
  element("switch").children[n].onclick = () => showEnlarged(picture);
}
element("close").onclick = element("enlarged").onclick = () => element("zoom").close();
addEventListener("resize", fit);
