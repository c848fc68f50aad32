/**
 * Makes the exported flame graph zoom on a click and search.
 * @param {number} whole
 * @param {number} pixels
 * @param {number} letter The width of a letter.
 */
function flameGraph(whole, pixels, letter) {
  const [reset, find] = document.querySelectorAll("#reset, #find");
  const frames = [...document.querySelectorAll(".frame")].map((node) => {
    const [left, total] = ["left", "total"].map((key) => Number(node.getAttribute(`data-${key}`)));
    return { node, left, total, name: node.getAttribute("data-name") ?? "" };
  });

  /** @param {{left: number, total: number}} view */
  function zoom(view) {
    reset.textContent = view.total < whole ? "Zoom out" : "";
    const xOf = (/** @type {number} */ at) => Math.max(0, Math.min(1, (at - view.left) / view.total)) * pixels;
    for (const { node, left, total, name } of frames) {
      const [x, width] = [xOf(left), xOf(left + total) - xOf(left)];
      const [, box, label] = node.children;
      const room = Math.floor((width - 6) / letter);
      node.setAttribute("display", width ? "inline" : "none");
      box.setAttribute("x", String(x));
      box.setAttribute("width", String(width));
      label.setAttribute("x", String(x + 3));
      label.textContent = room < 3 ? "" : name.slice(0, room);
    }
  }

  function search() {
    const text = (prompt("Find the functions whose name holds:") ?? "").toLowerCase();
    let [sum, countedUntil] = [0, 0];
    for (const { node, left, total, name } of frames) {
      const isFound = node.classList.toggle("found", text !== "" && name.toLowerCase().includes(text));
      if (isFound && left >= countedUntil) [sum, countedUntil] = [sum + total, left + total];
    }
    find.textContent = text ? `Found in ${((sum * 100) / whole).toFixed(1)}% · Search` : "Search";
  }

  find.textContent = "Search";
  find.addEventListener("click", search);
  reset.addEventListener("click", () => zoom({ left: 0, total: whole }));
  for (const frame of frames) frame.node.addEventListener("click", () => zoom(frame));
}
