// Zooms and pans the map, by mouse, fingers or keys, and tells app.js where it was clicked.
(() => {
  const map = document.getElementById("map");
  const layers = [...map.querySelectorAll(":scope > svg")];
  const { width, height } = layers[0].viewBox.baseVal;
  const [MOST, REACH, SLIP] = [32, 24, 6];
  const whole = { x: width / 2, y: height / 2, zoom: 1 };
  const pointers = new Map();
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const toMap = (x, y) => new DOMPoint(x, y).matrixTransform(layers[0].getScreenCTM().inverse());
  const unitsInPixel = () => 1 / layers[0].getScreenCTM().a;
  let view = whole;
  let travelled = 0;

  function look({ x, y, zoom }) {
    view = { x: clamp(x, 0, width), y: clamp(y, 0, height), zoom };
    const box = [view.x - whole.x / zoom, view.y - whole.y / zoom, width / zoom, height / zoom];
    for (const layer of layers) layer.setAttribute("viewBox", box.join(" "));
    map.style.setProperty("--shrink", 1 / zoom);
    map.style.setProperty("--dot-shrink", zoom ** -0.8);
    map.classList.toggle("zoomed", zoom > 1);
  }

  // The point `at` stays where it is on the screen.
  function zoomBy(factor, at = view) {
    const zoom = clamp(view.zoom * factor, 1, MOST);
    const kept = view.zoom / zoom;
    const moved = { x: at.x + (view.x - at.x) * kept, y: at.y + (view.y - at.y) * kept, zoom };
    look(zoom === 1 ? whole : moved);
  }

  function pan(across, down) {
    const unit = unitsInPixel();
    look({ ...view, x: view.x + across * unit, y: view.y + down * unit });
  }

  function pick({ x, y }, reach) {
    const detail = { do: "pick", on: `${x} ${y} ${reach}` };
    map.dispatchEvent(new CustomEvent("act", { bubbles: true, detail }));
  }

  function towardsPatient() {
    const at = map.querySelector(".patient")?.transform.baseVal[0].matrix;
    if (at && view.zoom === 1) view = { ...view, x: at.e, y: at.f };
    zoomBy(2);
  }

  const buttons = { in: towardsPatient, out: () => zoomBy(0.5), whole: () => look(whole) };
  for (const [name, action] of Object.entries(buttons)) {
    document.getElementById(`zoom-${name}`).addEventListener("click", action);
  }

  const keys = {
    "+": () => zoomBy(2),
    "=": () => zoomBy(2),
    "-": buttons.out,
    0: buttons.whole,
    ArrowLeft: () => pan(-20, 0),
    ArrowRight: () => pan(20, 0),
    ArrowUp: () => pan(0, -20),
    ArrowDown: () => pan(0, 20),
    Enter: () => pick(view, 2 * width),
  };
  map.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });

  // A plain wheel goes on scrolling the page. A trackpad's pinch comes with Ctrl.
  map.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(2 ** clamp(-event.deltaY / 100, -0.5, 0.5), toMap(event.clientX, event.clientY));
  });

  map.addEventListener("pointerdown", (event) => {
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, event);
    map.setPointerCapture(event.pointerId);
  });

  map.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((own) => own !== last);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    pointers.set(event.pointerId, event);
    travelled += apart(event, last);
    if (other) {
      zoomBy(apart(event, other) / (apart(last, other) || 1), toMap(other.clientX, other.clientY));
    } else if (view.zoom > 1) pan(last.clientX - event.clientX, last.clientY - event.clientY);
  });

  map.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));

  map.addEventListener("click", (event) => {
    if (travelled < SLIP) pick(toMap(event.clientX, event.clientY), REACH * unitsInPixel());
  });
})();
