// The pictures of a trial: loading them, fitting them to the screen, and enlarging them.
const element = (id) => document.getElementById(id);
const address = (id) => `images/${id}.jpg`;
const pictures = [...element("pair").querySelectorAll("img")];
const pictureIds = (trial) => [form.trials[trial].source, trial];

// Resolves to whether all of them loaded.
function loadPictures(trial) {
  pictureIds(trial).forEach((id, n) => (pictures[n].src = address(id)));
  return Promise.all(pictures.map((picture) => picture.decode())).then(() => true, () => false);
}

function preload(trial) {
  for (const id of pictureIds(trial)) new Image().src = address(id);
}

// Side by side or stacked, whichever shows the pictures larger.
function fit() {
  const { clientWidth: width, clientHeight: height } = element("stage");
  const shape = pictures[0].naturalWidth / pictures[0].naturalHeight || 1;
  const [gap, caption] = [12, 22];
  const beside = Math.min((width - gap) / 2, (height - caption) * shape);
  const stacked = Math.min(width, ((height - gap) / 2 - caption) * shape);
  const size = Math.floor(Math.max(beside, stacked));
  element("pair").classList.toggle("stacked", stacked > beside);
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
