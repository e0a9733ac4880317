// Shows HTML that Python wrote, and tells Python what was pressed, dragged or typed.

const SEND_EVERY_MS = 40; // while a slider is dragged

// Changes only what differs, so that focus, clicks and drags survive thirty redraws a second.
function morph(parent, wanted) {
  const wantedNodes = [...wanted.childNodes];
  wantedNodes.forEach((next, index) => {
    const node = parent.childNodes[index];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName || node.type !== next.type) node.replaceWith(next);
    else if (node.nodeType !== Node.ELEMENT_NODE) node.nodeValue = next.nodeValue;
    else if (!node.isEqualNode(next) || node.querySelector("input, select")) update(node, next);
  });
  while (parent.childNodes.length > wantedNodes.length) parent.lastChild.remove();
}

function update(node, next) {
  const value = next.value;
  for (const { name } of [...node.attributes]) {
    if (!next.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morph(node, next);
  const inUse = node.matches(node.type === "range" ? ":active" : "input:focus");
  if (node.matches("input, select") && !inUse) node.value = value;
}

function render({ model, el }) {
  el.innerHTML = model.get("frame");
  const shown = {};
  function redraw() {
    for (const region of el.querySelectorAll("[data-region]")) {
      const html = model.get("regions")[region.dataset.region] ?? "";
      if (shown[region.dataset.region] === html) continue;
      const template = document.createElement("template");
      template.innerHTML = shown[region.dataset.region] = html;
      morph(region, template.content);
    }
  }

  const send = (action, value) => model.send({ action, value });
  function press(target) {
    if (target.closest("input, select")) return;
    const button = target.closest("[data-action]") ?? target.closest("tr")?.querySelector("button[data-action]");
    if (button && button.getAttribute("aria-disabled") !== "true") {
      send(button.dataset.action, button.dataset.value ?? "");
    }
  }
  const sendField = ({ dataset, value }) =>
    send(dataset.action, "value" in dataset ? JSON.stringify([dataset.value, value]) : value);
  let dragTimer = null;
  el.addEventListener("click", ({ target }) => press(target));
  el.addEventListener("change", ({ target }) => sendField(target));
  el.addEventListener("input", ({ target }) => {
    if (target.type !== "range") return;
    dragTimer ??= setTimeout(() => ((dragTimer = null), sendField(target)), SEND_EVERY_MS);
  });

  // A key pad reports the whole set of held keys, so that a lost event cannot leave one stuck.
  const held = new Set();
  function onKey(event) {
    event.stopPropagation(); // or the notebook takes the key for a shortcut
    const down = event.type === "keydown";
    if (event.target.matches("[data-keys]") && event.key !== "Tab") {
      event.preventDefault();
      if (event.repeat) return;
      held[down ? "add" : "delete"](event.key.toLowerCase());
      send("keys", JSON.stringify([...held]));
    } else if (down && event.target.matches("svg [data-action]") && ["Enter", " "].includes(event.key)) {
      event.preventDefault();
      press(event.target);
    }
  }
  el.setAttribute("data-lm-suppress-shortcuts", "true");
  el.addEventListener("keydown", onKey);
  el.addEventListener("keyup", onKey);
  for (const type of ["focusin", "focusout"]) {
    el.addEventListener(type, ({ target }) => {
      if (!target.matches("[data-keys]")) return;
      held.clear();
      send("focus", String(type === "focusin"));
    });
  }

  model.on("change:regions", redraw);
  redraw();
  return () => model.off("change:regions", redraw);
}

export default { render };
