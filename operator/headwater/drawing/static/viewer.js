// Pan, zoom and highlighting for each .hw-viewer. Without this script the drawing scrolls, and its links still work.
"use strict";

for (const viewer of document.querySelectorAll(".hw-viewer")) {
  const READABLE = 0.6;
  const canvas = viewer.querySelector(".hw-canvas");
  const svg = canvas.querySelector(".hw-graph");
  const [left, top, width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
  // The point of the drawing that is in the middle of the canvas, and the pixels to one of its units.
  const camera = { x: 0, y: 0, scale: 1 };
  let moved = false;

  const fitting = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 1.1) || 1;
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

  const look = (x, y, scale) => {
    Object.assign(camera, { x, y, scale });
    const [across, down] = [canvas.clientWidth / scale, canvas.clientHeight / scale];
    svg.setAttribute("viewBox", `${x - across / 2} ${y - down / 2} ${across} ${down}`);
  };

  const fit = () => look(left + width / 2, top + height / 2, fitting());

  const pan = (dx, dy) => {
    moved = true;
    look(camera.x + dx / camera.scale, camera.y + dy / camera.scale, camera.scale);
  };

  const fromMiddle = (x, y) => {
    const box = canvas.getBoundingClientRect();
    return [x - box.left - box.width / 2, y - box.top - box.height / 2];
  };

  const zoom = (factor, [dx, dy] = [0, 0]) => {
    moved = true;
    const scale = clamp(camera.scale * factor, fitting() / 2, 3);
    const shift = 1 / camera.scale - 1 / scale;
    look(camera.x + dx * shift, camera.y + dy * shift, scale);
  };

  // All of it if that can be read, else as much as can be around the focus.
  const start = () => {
    const focus = svg.querySelector(".hw-focus");
    if (!focus || fitting() >= READABLE) return fit();
    const { e, f } = focus.transform.baseVal[0].matrix;
    const box = focus.getBBox();
    const within = (position, from, length, pixels) => {
      const half = Math.min(pixels / READABLE, length) / 2;
      return clamp(position, from + half, from + length - half);
    };
    look(
      within(e + box.width / 2, left, width, canvas.clientWidth),
      within(f + box.height / 2, top, height, canvas.clientHeight),
      READABLE,
    );
  };

  const actions = { in: () => zoom(1.3), out: () => zoom(1 / 1.3), fit };
  const keys = {
    "+": actions.in,
    "=": actions.in,
    "-": actions.out,
    0: fit,
    ArrowLeft: () => pan(-80, 0),
    ArrowRight: () => pan(80, 0),
    ArrowUp: () => pan(0, -80),
    ArrowDown: () => pan(0, 80),
  };
  for (const button of viewer.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", actions[button.dataset.zoom]);
  }
  viewer.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), fromMiddle(event.clientX, event.clientY));
    },
    { passive: false },
  );

  // A press becomes a drag only once it has moved, so that a click still reaches its link.
  const pointers = new Map();
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("pointerdown", (event) => event.button === 0 && pointers.set(event.pointerId, event));
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    if (!canvas.hasPointerCapture(event.pointerId) && apart(last, event) < 4) return;
    canvas.setPointerCapture(event.pointerId);
    canvas.classList.add("hw-dragging");
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoom(apart(event, other) / (apart(last, other) || 1), fromMiddle(other.clientX, other.clientY));
    else pan(last.clientX - event.clientX, last.clientY - event.clientY);
    pointers.set(event.pointerId, event);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    window.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      canvas.classList.remove("hw-dragging");
    });
  }

  const highlight = (target) => {
    for (const element of svg.querySelectorAll(".hw-near")) element.classList.remove("hw-near");
    const id = target?.closest(".hw-node")?.dataset.node;
    if (id === undefined) return;
    for (const edge of svg.querySelectorAll(`[data-from="${id}"], [data-to="${id}"]`)) {
      const ends = svg.querySelectorAll(`[data-node="${edge.dataset.from}"], [data-node="${edge.dataset.to}"]`);
      for (const element of [edge, ...ends]) element.classList.add("hw-near");
    }
  };
  canvas.addEventListener("pointerover", (event) => highlight(event.target));
  canvas.addEventListener("pointerleave", () => highlight(null));
  canvas.addEventListener("focusout", () => highlight(null));
  canvas.addEventListener("focusin", ({ target }) => {
    if (target === canvas || !target.matches(":focus-visible")) return;
    highlight(target);
    const [box, frame] = [target.getBoundingClientRect(), canvas.getBoundingClientRect()];
    if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom) {
      pan(...fromMiddle(box.left + box.width / 2, box.top + box.height / 2));
    }
  });

  canvas.classList.add("hw-live");
  viewer.querySelector(".hw-controls").hidden = false;
  start();
  new ResizeObserver(() => (moved ? pan(0, 0) : start())).observe(canvas);
}
