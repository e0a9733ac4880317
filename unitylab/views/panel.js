// Shows HTML that Python wrote, and tells Python which button was pressed.

function render({ model, el }) {
  el.innerHTML = model.get("frame");
  const shown = {};

  // A button that is redrawn must keep the focus, or the keyboard would lose its place.
  const identity = (button) => button.dataset.key ?? `${button.dataset.action} ${button.dataset.value}`;
  function redraw() {
    const active = el.getRootNode().activeElement;
    const focused = active && el.contains(active) ? identity(active) : null;
    for (const region of el.querySelectorAll("[data-region]")) {
      const name = region.dataset.region;
      const html = model.get("regions")[name] ?? "";
      if (shown[name] !== html) region.innerHTML = shown[name] = html;
    }
    if (focused && !el.contains(active)) {
      const buttons = [...el.querySelectorAll("[data-action]")];
      buttons.find((button) => identity(button) === focused)?.focus({ preventScroll: true });
    }
  }

  el.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]") ?? target.closest("tr")?.querySelector("[data-action]");
    if (button && button.getAttribute("aria-disabled") !== "true") {
      model.send({ action: button.dataset.action, value: button.dataset.value ?? "" });
    }
  });
  // Otherwise the notebook takes Enter and Space for its own shortcuts.
  el.setAttribute("data-lm-suppress-shortcuts", "true");
  el.addEventListener("keydown", (event) => event.stopPropagation());

  model.on("change:regions", redraw);
  redraw();
  return () => model.off("change:regions", redraw);
}

export default { render };
