// Pans and zooms pictures, and keeps the view when a group is opened or the visitor comes back.

const READABLE_SCALE = 0.8;
const OPENING = "provtrace opening";

class Picture {
  constructor(canvas) {
    this.canvas = canvas;
    this.svg = canvas.querySelector("svg");
    ({ width: this.width, height: this.height } = this.svg.viewBox.baseVal);
    canvas.classList.add("live");
    this.svg.style.height = `${this.height}px`; // the style sheet limits it
    this.fit();
  }

  get fitting() {
    return Math.min(1, this.svg.clientWidth / this.width, this.svg.clientHeight / this.height);
  }

  // The view is the point of the drawing at the middle of the frame, and the scale.
  show(changes = {}) {
    const { x, y, scale } = (this.view = { ...this.view, ...changes });
    const [w, h] = [this.svg.clientWidth / scale, this.svg.clientHeight / scale];
    this.svg.setAttribute("viewBox", `${x - w / 2} ${y - h / 2} ${w} ${h}`);
  }

  fit() {
    this.show({ x: this.width / 2, y: this.height / 2, scale: this.fitting });
  }

  pan(dx, dy) {
    this.show({ x: this.view.x + dx / this.view.scale, y: this.view.y + dy / this.view.scale });
  }

  // The point of the window that is given stays where it is.
  zoom(factor, about = middleOf(this.svg)) {
    const [dx, dy] = [about.x - middleOf(this.svg).x, about.y - middleOf(this.svg).y];
    this.pan(dx, dy);
    this.show({ scale: Math.min(4, Math.max(this.fitting / 2, this.view.scale * factor)) });
    this.pan(-dx, -dy);
  }

  lookAt(shape) {
    const { e, f } = shape.transform.baseVal[0].matrix;
    const within = (at, size, seen) => (seen >= size ? size / 2 : Math.min(size - seen / 2, Math.max(seen / 2, at)));
    const { scale } = this.view;
    this.show({ x: within(e, this.width, this.svg.clientWidth / scale), y: within(f, this.height, this.svg.clientHeight / scale) });
  }

  // A drawing too large to read as a whole opens on its start. One that nearly fits is not cut.
  open() {
    const shapes = [...this.svg.querySelectorAll(".shape")];
    const start = this.svg.querySelector(".start");
    const top = (shape) => shape.transform.baseVal[0].matrix.f;
    if (this.view.scale < READABLE_SCALE * 0.85 && shapes.length) {
      this.show({ scale: READABLE_SCALE });
      this.lookAt(start ?? shapes.reduce((a, b) => (top(b) < top(a) ? b : a)));
    }
    const hidden = start ? start.getBoundingClientRect().bottom + 24 - innerHeight : 0;
    if (hidden > 0) scrollBy(0, hidden);
  }

  // Put the group that was clicked, or what has come out of it, where it was in the window.
  resume({ group, at, scale, top }) {
    const links = [...this.svg.querySelectorAll("a")].filter((link) => link.dataset.group === group);
    const link = links.find((each) => each.dataset.key === group) ?? links[0];
    if (!link) return this.open();
    link.focus({ preventScroll: true });
    scrollBy(0, this.canvas.getBoundingClientRect().top - top);
    this.show({ scale });
    this.pan(middleOf(link).x - at.x, middleOf(link).y - at.y);
  }
}

function middleOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

function useKeys(picture) {
  const { canvas } = picture;
  const keys = {
    "+": () => picture.zoom(1.25),
    "=": () => picture.zoom(1.25),
    "-": () => picture.zoom(0.8),
    0: () => picture.fit(),
    ArrowLeft: () => picture.pan(-60, 0),
    ArrowRight: () => picture.pan(60, 0),
    ArrowUp: () => picture.pan(0, -60),
    ArrowDown: () => picture.pan(0, 60),
  };
  canvas.addEventListener("keydown", (event) => {
    if (event.key in keys && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      keys[event.key]();
    }
  });
  canvas.addEventListener("focusin", ({ target }) => {
    if (target.matches("a:focus-visible")) picture.lookAt(target.querySelector(".shape"));
  });
  canvas.nextElementSibling.hidden = false;
  for (const button of canvas.nextElementSibling.children) button.addEventListener("click", keys[button.dataset.zoom]);
}

function usePointers(picture) {
  const { canvas } = picture;
  const pointers = new Map();
  let dragged = 0;
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== canvas) return; // the page scrolls
    event.preventDefault();
    picture.zoom(event.deltaY < 0 ? 1.1 : 0.9, event);
  });
  canvas.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event);
    dragged = 0;
  });
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    dragged += Math.hypot(last.x - event.x, last.y - event.y);
    const other = [...pointers.values()].find((each) => each !== event);
    const gap = (finger) => Math.max(1, Math.hypot(finger.x - other.x, finger.y - other.y));
    other ? picture.zoom(gap(event) / gap(last), other) : picture.pan(last.x - event.x, last.y - event.y);
  });
  canvas.addEventListener("click", (event) => event.detail && dragged > 5 && event.preventDefault());
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
}

// Notes the view before a link is followed: for the way back, and for the page with the opened group.
function remember(pictures, event) {
  const link = event.target.closest("a");
  if (!link || event.defaultPrevented) return;
  history.replaceState({ views: pictures.map((each) => each.view) }, "");
  const picture = pictures.find((each) => each.canvas.contains(link));
  if (picture && link.dataset.key === link.dataset.group) {
    const page = new URL(link.getAttribute("href"), location).href;
    const place = { at: middleOf(link), scale: picture.view.scale, top: picture.canvas.getBoundingClientRect().top };
    sessionStorage.setItem(OPENING, JSON.stringify({ page, group: link.dataset.group, ...place }));
  }
}

const pictures = [...document.querySelectorAll(".canvas")].map((canvas) => new Picture(canvas));
const opening = JSON.parse(sessionStorage.getItem(OPENING));
sessionStorage.removeItem(OPENING);
pictures.forEach((picture, n) => {
  if (history.state?.views?.[n]) picture.show(history.state.views[n]);
  else if (opening?.page === location.href) picture.resume(opening);
  else picture.open();
  useKeys(picture);
  usePointers(picture);
  addEventListener("resize", () => picture.show());
});
addEventListener("click", (event) => remember(pictures, event));
