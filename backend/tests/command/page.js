// Appended to a dump's page, this uses it as the address's fragment says and leaves its verdict on the body.

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {string} selector @param {string} [text] */
function one(selector, text = "") {
  const found = all(selector).find((element) => element.textContent?.includes(text));
  if (!found) throw new Error(`no ${selector} holds ${text}`);
  return found;
}

/** @param {unknown} truth @param {string} claim */
function check(truth, claim) {
  if (!truth) throw new Error(`it is not so that ${claim}`);
}

/** @param {Element} element */
const isLit = (element) => getComputedStyle(element).backgroundColor !== "rgba(0, 0, 0, 0)";

/** @param {string} stage @param {string} style */
const lit = (stage, style) => [
  ...new Set(
    all(`#${stage} .${style}`)
      .filter(isLit)
      .map((span) => span.textContent),
  ),
];

/** @param {string} key @param {EventTarget} [target] */
function press(key, target = document) {
  target.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}

/** @type {Record<string, () => void>} */
const scenarios = {
  follow() {
    check(one("h1").textContent?.includes("script>alert(1)<") && document.scripts.length === 3, "the name is text");
    all(".folded .title").forEach((title) => title.click());
    check(all("section:not(.folded)").length === 11, "all columns are open");

    // The line before a spill is the load of its value, and the loads are in the order of the input.
    const loads = all("#regalloc .line").filter((line) => line.textContent?.includes("LOAD"));
    const name = `%v${loads.findIndex((line) => line.nextElementSibling?.matches(".spill"))}`;
    one("#input .line", `${name} = load`).click();
    const values = ["input", "initial", "legal", "prepared", "spill", "regalloc", "final"].map((stage) =>
      lit(stage, "value"),
    );
    check(
      values.every((names) => names.length === 1),
      "one value is lit in each stage",
    );
    const spill = one("#regalloc .spill", `${values[5][0]}%`);
    const [register, slot] = [".register", ".slot"].map((style) => spill.querySelector(style)?.textContent ?? "?");
    check(lit("regalloc", "slot").join() === slot, "its slot is lit");
    const trail = one(".trail").textContent ?? "";
    check(
      trail.startsWith(`${name} → `) && trail.includes(register.slice(1)) && trail.includes(slot),
      "its way is told",
    );
    const bars = all("#regalloc rect[data-key]").filter((bar) => getComputedStyle(bar).fill === "rgb(242, 194, 0)");
    check(bars.length === 2, "it is in a register before its spill and after its reload");
    check(all("#sched .excess").length > 0 && all("#spill .excess").length === 0, "spilling ends the excess");

    press("n");
    check(one(".current").textContent?.includes(values[0][0] ?? "?"), "a step goes to a mention");
    press("Escape");
    check(lit("regalloc", "value").length === 0 && all(".trail").length === 0, "nothing is lit after Escape");
    one("#regalloc .spill .slot", slot).click();
    check(lit("input", "value").join() === values[0].join(), "a slot leads back to its value");
  },

  complaint() {
    const [complaint, line] = [one(".complaint", "allocation/wrong-value"), one("#regalloc .blamed")];
    const [box, above] = [complaint.getBoundingClientRect(), line.getBoundingClientRect()];
    check(box.top > 0 && box.bottom < innerHeight && box.left < innerWidth, "the complaint is in view");
    check(Math.abs(above.bottom - box.top) < 1, "it stands under its instruction");
    check(all(".line").length < 1000, "few lines are built");

    const find = /** @type {HTMLInputElement} */ (one("#find"));
    find.value = "; RELOAD";
    press("Enter", find);
    check(one(".current").matches(".reload"), "a search finds a line that was not built");
  },
};

try {
  scenarios[location.hash.slice(1)]();
  document.body.dataset.verdict = "passed";
} catch (error) {
  document.body.dataset.verdict = String(error);
}
