// Every page works without this. It adds pan and zoom, and runs the console.
"use strict";

const READABLE_SCALE = 0.72;

function panAndZoom(canvas) {
  const svg = canvas.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  const view = { x: width / 2, y: height / 2, scale: 1 };

  // The frame keeps the height that the whole drawing asks for, while the view within it changes.
  canvas.classList.add("live");
  svg.style.height = `${height}px`;
  const fitting = () => Math.min(1, svg.clientWidth / width, svg.clientHeight / height);
  const draw = () => {
    const [w, h] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - w / 2} ${view.y - h / 2} ${w} ${h}`);
  };
  const pan = (dx, dy) => {
    view.x += dx / view.scale;
    view.y += dy / view.scale;
    draw();
  };
  const zoom = (factor) => {
    view.scale = Math.min(4, Math.max(fitting() / 2, view.scale * factor));
    draw();
  };
  const lookAt = (shape) => {
    const { e, f } = shape.transform.baseVal[0].matrix;
    const within = (at, size, seen) => (seen >= size ? size / 2 : Math.min(size - seen / 2, Math.max(seen / 2, at)));
    view.x = within(e, width, svg.clientWidth / view.scale);
    view.y = within(f, height, svg.clientHeight / view.scale);
    draw();
  };
  const keys = {
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    0: () => draw(Object.assign(view, { x: width / 2, y: height / 2, scale: fitting() })),
    ArrowLeft: () => pan(-60, 0),
    ArrowRight: () => pan(60, 0),
    ArrowUp: () => pan(0, -60),
    ArrowDown: () => pan(0, 60),
  };

  // A drawing too large to read as a whole opens on its start. One that nearly fits is not cut.
  keys[0]();
  const start = svg.querySelector(".start");
  if (start && view.scale < READABLE_SCALE * 0.85) {
    view.scale = READABLE_SCALE;
    lookAt(start);
  }

  canvas.addEventListener("keydown", (event) => {
    if (event.key in keys && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      keys[event.key]();
    }
  });
  canvas.addEventListener("focusin", ({ target }) => {
    if (target.matches("a:focus-visible")) lookAt(target.querySelector(".shape"));
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== canvas) return; // the page scrolls
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.1 : 0.9);
  });
  let last = null;
  let dragged = 0;
  canvas.addEventListener("pointerdown", (event) => ([last, dragged] = [event, 0]));
  addEventListener("pointerup", () => (last = null));
  addEventListener("pointermove", (event) => {
    if (!last) return;
    const [dx, dy] = [last.clientX - event.clientX, last.clientY - event.clientY];
    [last, dragged] = [event, dragged + Math.hypot(dx, dy)];
    pan(dx, dy);
  });
  canvas.addEventListener("click", (event) => event.detail && dragged > 5 && event.preventDefault());
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  addEventListener("resize", draw);
  for (const button of canvas.parentElement.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", keys[button.dataset.zoom]);
  }
}

function runConsole(form) {
  const response = document.getElementById("response");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    response.hidden = false;
    response.textContent = "Running…";
    try {
      const body = JSON.stringify({ query: form.query.value });
      const answer = await fetch("graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
      response.textContent = JSON.stringify(await answer.json(), null, 2);
    } catch (error) {
      response.textContent = `The service did not answer: ${error.message}`;
    }
  });
  form.query.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  for (const button of form.querySelectorAll("[data-example]")) {
    button.addEventListener("click", () => {
      form.query.value = button.dataset.example;
      form.requestSubmit();
    });
  }
}

document.querySelectorAll(".canvas").forEach(panAndZoom);
document.querySelectorAll("#console").forEach(runConsole);
