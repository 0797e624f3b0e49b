// Shows a dump: a column for each stage, in chunks of lines that are built only when they come into view.
// A *key* names one thing wherever it is mentioned, such as `legal-5`, `machine-9`, `slot-3` or `register-r4`.

/**
 * @typedef {{text: string, note?: string, kind?: string, origin?: number}} Line
 * @typedef {[value: number, first: number, last: number, lane: number]} Bar
 * @typedef {{bars: Bar[], lanes: string[], pressure: number[][], room: number[]}} Chart
 * @typedef {{stage: string, lines: Line[], chart: Chart | null, complaint: [number, string] | null}} Listing
 * @typedef {Record<"initial" | "legal" | "machine", [number, number][]>} Links
 * @typedef {{name: string, target: string, remarks: string[], stages: [string, string][], listings: Listing[],
 *   links: Links}} Data
 * @typedef {{text: string, style?: string, key?: string}} Token
 * @typedef {{keys: Set<string>, origins: Set<number>, label: string, colour: string, id: string}} Trail
 */

const ROW = 18;
const LETTER = 7.25;
const CHUNK = 64;
/** A listing of no more lines is built at once, so that the browser's own search sees all of it. */
const EAGER = 500;
const METER = 34;
const KINDS = ["words", "singles", "doubles"];
const MARKS = ["spill", "reload", "remat", "copy"];
const FORMS = ["initial", "legal", "machine", "slot"];
const COLOURS = ["#f2c200", "#00b8d9", "#ff5fb0", "#4cd04c", "#ff8a30", "#a97bff"];
/** The columns to open, the most wanted first, as far as the window has room. */
const FAVOURITES = ["regalloc", "input", "final", "spill", "legal", "sched", "initial", "prepared", "frame"];
const IR_TOKEN = /@"[^"]*"|@[-\w.$]+|%v\d+|%?\bb\d+\b/g;
/** @type {Record<string, RegExp>} */
const TOKENS = { input: /%[-\w.$]+|%"[^"]*"/g, initial: IR_TOKEN, legal: IR_TOKEN };
const MACHINE_TOKEN = /@"[^"]*"|@[\w.$]+|^i\d+:|\b(?:v|b|slot)\d+\b|%[\w$]+|\b(?:def|early|tied\(\d+\)) |:or-slot/g;
const ASSEMBLY_TOKEN = /"[^"]*"|^i\d+:|\bb\d+\b/g;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} style @param {(Node | string)[]} children */
function element(tag, style, ...children) {
  const made = document.createElement(tag);
  if (style) made.className = style;
  made.append(...children);
  return made;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string} [tip] */
function shape(tag, attributes, tip) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  if (tip) made.appendChild(shape("title", {})).textContent = tip;
  return made;
}

/** @param {Line} line */
function wholeText({ text, note }) {
  return note ? `${text}  ; ${note}` : text;
}

/** The index of the line that holds an element, or -1. @param {Element} target */
function lineAt(target) {
  return Number(target.closest(".line")?.getAttribute("data-line") ?? -1);
}

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** One stage's listing. */
class Column {
  /** @param {Listing} listing */
  constructor(listing) {
    this.listing = listing;
    this.form = ["input", "initial", "legal"].includes(listing.stage) ? listing.stage : "machine";
    /** @type {{start: number, end: number, box: HTMLElement, bars: Bar[]}[]} */
    this.chunks = [];
    /** The line that a step starts from. */
    this.cursor = -1;
    const { chart, lines, stage } = listing;
    this.peaks = KINDS.map((_, kind) => (chart?.pressure ?? []).reduce((peak, at) => Math.max(peak, at[kind]), 0));
    this.lanesStart = 4 + METER * this.peaks.filter(Boolean).length;
    this.laneWidth = chart?.lanes[0]
      ? Math.max(5, Math.min(9, 200 / chart.lanes.length))
      : Math.min(6, 120 / (chart?.lanes.length || 1));
    this.gutter = chart ? Math.ceil(this.lanesStart + this.laneWidth * chart.lanes.length + 4) : 0;
    const lengths = lines.map((line) => (this.showsNote(line) ? wholeText(line) : line.text).length);
    const common = lengths.toSorted((a, b) => a - b)[Math.floor(0.9 * lengths.length)] ?? 0;
    this.width = this.gutter + 45 + LETTER * Math.max(26, Math.min(62, common));
    const idWidth = lines.reduce((widest, { text }) => Math.max(widest, /^i\d+:/.exec(text)?.[0].length ?? 0), 0);

    const title = element("button", "title", element("b", "", stage), element("small", "", this.summary()));
    title.title = data.stages.find(([name]) => name === stage)?.[1] ?? "";
    title.addEventListener("click", () => this.fold(!this.isFolded));
    this.code = element("div", "code");
    this.section = element("section", listing.complaint ? "folded faulty" : "folded", title, this.code);
    this.section.id = stage;
    this.section.style.cssText = `--width: ${this.width}px; --gutter: ${this.gutter}px; --id: ${idWidth}ch`;
    this.code.addEventListener("click", (event) => this.click(/** @type {Element} */ (event.target)));
    this.code.addEventListener("mouseover", (event) => {
      const line = lines[lineAt(/** @type {Element} */ (event.target))];
      byId("status").textContent = line ? wholeText(line) : "";
    });
    this.code.addEventListener("mouseleave", () => byId("status").replaceChildren());
  }

  get isFolded() {
    return this.section.classList.contains("folded");
  }

  /** Whether a line has a note that says more than its colour does. @param {Line} line */
  showsNote({ note, kind }) {
    return note && !(["regalloc", "frame"].includes(this.listing.stage) && MARKS.includes(kind ?? ""));
  }

  summary() {
    const { lines, chart, stage } = this.listing;
    const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
    const total = lines.length - count("label") - count("heading");
    const marks = [
      ["spill", "spills"],
      ["reload", "reloads"],
      ["copy", "copies"],
    ].filter(([kind]) => count(kind));
    const counts =
      stage === "spill" ? [] : marks.map(([kind, word]) => `${count(kind)} ${count(kind) > 1 ? word : kind}`);
    const peaks = KINDS.flatMap((kind, at) =>
      this.peaks[at] ? [`${kind} ${this.peaks[at]} of ${chart?.room[at]}`] : [],
    );
    return [`${total} ${total === 1 ? "line" : "lines"}`, ...counts, ...peaks].join(" · ");
  }

  /** @param {boolean} isFolded */
  fold(isFolded) {
    this.section.classList.toggle("folded", isFolded);
    this.section.firstElementChild?.setAttribute("aria-expanded", String(!isFolded));
    if (isFolded) return;
    if (this.chunks.length === 0) this.layOut();
    const trail = trails.at(-1);
    if (this.listing.complaint) this.reveal(this.listing.complaint[0]);
    else if (trail) this.reveal(this.lineOf(trail));
  }

  /** Makes an empty box of the right height for each chunk. A complaint stands between two. */
  layOut() {
    const { lines, chart, complaint } = this.listing;
    if (chart?.lanes[0]) this.code.append(this.laneNames(chart));
    /** @type {number[]} */
    const chunkOfLine = [];
    for (let start = 0, end; start < lines.length; start = end) {
      end = Math.min(start + CHUNK, complaint && complaint[0] >= start ? complaint[0] + 1 : lines.length, lines.length);
      const box = this.code.appendChild(element("div", "chunk"));
      box.style.height = `${(end - start) * ROW}px`;
      box.dataset.chunk = String(this.chunks.length);
      while (chunkOfLine.length < end) chunkOfLine.push(this.chunks.length);
      this.chunks.push({ start, end, box, bars: [] });
      if (complaint?.[0] === end - 1) this.code.append(element("div", "complaint", ...this.spans(complaint[1], true)));
    }
    for (const bar of chart?.bars ?? []) {
      for (let at = chunkOfLine[bar[1] >> 1]; at <= chunkOfLine[bar[2] >> 1]; at++) this.chunks[at].bars.push(bar);
    }
    if (lines.length <= EAGER) return this.chunks.forEach((_, index) => this.fill(index));
    const watch = (/** @type {IntersectionObserverEntry[]} */ entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) this.fill(Number(target.getAttribute("data-chunk")));
        else target.replaceChildren();
      }
    };
    const observer = new IntersectionObserver(watch, { root: this.code, rootMargin: "600px 100000px" });
    this.chunks.forEach(({ box }) => observer.observe(box));
  }

  /** @param {Chart} chart */
  laneNames(chart) {
    const height = 6 + 5.5 * Math.max(...chart.lanes.map((name) => name.length));
    const names = shape("svg", { class: "lanes", width: this.gutter, height });
    chart.lanes.forEach((name, lane) => {
      const transform = `translate(${this.lanesStart + lane * this.laneWidth + 1} 3) rotate(90)`;
      const style = `font-size: ${this.laneWidth}px`;
      names.appendChild(shape("text", { transform, style, "data-key": `register-${name}` })).textContent = name;
    });
    return names;
  }

  /** @param {number} index */
  fill(index) {
    const { start, end, box, bars } = this.chunks[index];
    if (box.hasChildNodes()) return;
    const { lines, chart, complaint } = this.listing;
    if (chart) box.append(this.draw(chart, start, end, bars));
    for (let at = start; at < end; at++) {
      const { text, note, kind, origin } = lines[at];
      const row = box.appendChild(element("div", `line ${kind ?? ""}`, ...this.spans(text, false)));
      if (note && this.showsNote(lines[at])) row.append(element("span", "note", "  ; ", ...this.spans(note, true)));
      if (origin !== undefined) row.dataset.origin = String(origin);
      row.dataset.line = String(at);
      row.classList.toggle("blamed", complaint?.[0] === at);
    }
  }

  /** @param {Chart} chart @param {number} start @param {number} end @param {Bar[]} bars */
  draw(chart, start, end, bars) {
    const height = (end - start) * ROW;
    const picture = shape("svg", { width: this.gutter, height });
    let x = 4;
    this.peaks.forEach((peak, kind) => {
      if (peak === 0) return;
      const room = chart.room[kind];
      const scale = (METER - 6) / Math.max(peak, room);
      chart.pressure.slice(start, end).forEach((counts, row) => {
        const style = counts[kind] > room ? "pressure excess" : "pressure";
        const box = { class: style, x, y: row * ROW, width: counts[kind] * scale, height: ROW };
        picture.append(shape("rect", box, `${counts[kind]} ${KINDS[kind]} for ${room} registers`));
      });
      picture.append(shape("rect", { class: "room", x: x + room * scale, width: 1, height }));
      x += METER;
    });
    for (const [value, first, last, lane] of bars) {
      const [y, width] = [((first - 2 * start) * ROW) / 2 + 1, Math.max(1, this.laneWidth * 0.6)];
      const box = { x: x + lane * this.laneWidth + 1, y, width, height: ((last - first + 1) * ROW) / 2 - 2, rx: 2 };
      const tip = chart.lanes[lane] ? `v${value} in ${chart.lanes[lane]}` : `v${value}`;
      picture.append(shape("rect", { ...box, "data-key": `machine-${value}` }, tip));
    }
    return picture;
  }

  /** Cuts a text into its mentions and what lies between. @param {string} text @param {boolean} isNote */
  tokens(text, isNote) {
    const isAssembly = this.listing.stage === "final" && !isNote && !this.listing.complaint;
    const pattern = isAssembly ? ASSEMBLY_TOKEN : (TOKENS[this.form] ?? MACHINE_TOKEN);
    /** @type {Token[]} */
    const tokens = [];
    let end = 0;
    for (const { 0: word, index } of text.matchAll(pattern)) {
      tokens.push({ text: text.slice(end, index) }, this.token(word));
      end = index + word.length;
    }
    return [...tokens, { text: text.slice(end) }];
  }

  /** @param {string} text @returns {Token} */
  token(text) {
    if (this.form === "input") return { text, style: inputKeys.has(text) ? "value" : "", key: inputKeys.get(text) };
    if (this.form === "machine" && text[0] === "%")
      return { text, style: "register", key: `register-${text.slice(1)}` };
    if (/^(def |early |tied|:or-slot)/.test(text)) return { text, style: "note" };
    const [, prefix, number] = /^%?(v|b|i|slot)(\d+):?$/.exec(text) ?? [];
    if (prefix === "v") return { text, style: "value", key: `${this.form}-${number}` };
    if (prefix === "b")
      return { text, style: "block", key: `${this.form === "initial" ? "early" : "block"}-${number}` };
    if (prefix === "i") return { text, style: "id", key: `instruction-${number}` };
    return prefix ? { text, style: "slot", key: `slot-${number}` } : { text };
  }

  /** @param {string} text @param {boolean} isNote */
  spans(text, isNote) {
    return this.tokens(text, isNote).map(({ text: part, style, key }) => {
      if (!style) return part;
      const span = element("span", style, part);
      if (key) span.dataset.key = key;
      return span;
    });
  }

  /** A test of whether a line mentions one of the keys. @param {Set<string>} keys */
  mentions(keys) {
    const names = this.form === "input" ? inputNames(keys) : [...keys].map(nameOf);
    return (/** @type {Line} */ { text, note = "" }) =>
      names.some((name) => text.includes(name) || note.includes(name)) &&
      [...this.tokens(text, false), ...this.tokens(note, true)].some(({ key }) => key && keys.has(key));
  }

  /** The keys of the values that a line defines. @param {Line} line */
  defined({ text }) {
    const pattern = this.form === "machine" ? /(?:def|early|tied\(\d+\)) v(\d+)/g : /^%v(\d+) =/g;
    return this.form === "input" ? [] : [...text.matchAll(pattern)].map((match) => `${this.form}-${match[1]}`);
  }

  /** The line that best stands for a trail, or -1. @param {Trail} trail @param {Line} [clicked] a line elsewhere */
  lineOf({ keys, origins }, clicked) {
    const [mentions, id] = [this.mentions(keys), /^i\d+:/.exec(clicked?.text ?? "")?.[0]];
    /** @type {((line: Line) => unknown)[]} */
    const tests = [
      (line) => line.kind === "label" && mentions(line),
      (line) => id && line.text.startsWith(id),
      (line) => line.origin !== undefined && line.origin === clicked?.origin,
      (line) => line.origin !== undefined && origins.has(line.origin),
      mentions,
    ];
    return tests.reduce((found, test) => (found < 0 ? this.listing.lines.findIndex(test) : found), -1);
  }

  /** Scrolls to a line unless it is well in view, and gives its element. @param {number} line */
  reveal(line) {
    const index = this.chunks.findIndex(({ start, end }) => start <= line && line < end);
    if (index < 0) return null;
    const { box, start } = this.chunks[index];
    const y = box.offsetTop + (line - start) * ROW - this.code.scrollTop;
    if (y < 2 * ROW || y > this.code.clientHeight - 5 * ROW) this.code.scrollTop += y - this.code.clientHeight / 3;
    this.cursor = line;
    this.fill(index);
    return box.querySelector(`[data-line="${line}"]`);
  }

  /** @param {Element} target */
  click(target) {
    if (getSelection()?.isCollapsed === false) return;
    const at = lineAt(target);
    const [line, key] = [this.listing.lines[at], target.getAttribute("data-key")];
    const trail = key ? trailOfKey(key, this) : line && trailOfLine(line, this);
    focusOn(this);
    this.cursor = at;
    if (!trail || !toggle(trail)) return;
    const isBlock = /^(block|early)-/.test(trail.id);
    for (const column of columns.filter((other) => !other.isFolded && (other !== this || isBlock))) {
      column.reveal(column.lineOf(trail, isBlock ? undefined : line));
    }
  }
}

const columns = data.listings.map((listing) => new Column(listing));
/** What is being followed, the latest last. @type {Trail[]} */
let trails = [];
/** The column that steps and searches start in. @type {Column | undefined} */
let active;

/** For each key, the keys that it becomes and that it comes from. */
const [later, earlier] = [0, 1].map(() => /** @type {Map<string, string[]>} */ (new Map()));
Object.values(data.links).forEach((links, form) => {
  for (const [from, to] of links) {
    const [a, b] = [`${FORMS[form]}-${from}`, `${FORMS[form + 1]}-${to}`];
    (later.get(a) ?? later.set(a, []).get(a))?.push(b);
    (earlier.get(b) ?? earlier.set(b, []).get(b))?.push(a);
  }
});

const initial = columns.find(({ form }) => form === "initial");
/** The key of each value that the input names. */
const inputKeys = nameInputs();

function nameInputs() {
  const lines = columns.find(({ form }) => form === "input")?.listing.lines ?? [];
  // An instruction of the input may be several in the IR, of which the last has its result.
  const results = new Map(initial?.listing.lines.map((line) => [line.origin, initial.defined(line)[0]]));
  const params = lines[0]?.text.match(/(?<= )(?:%[-\w.$]+|%"[^"]*")(?=[,)])/g) ?? [];
  const keys = new Map(params.map((name, index) => [name, `initial-${index}`]));
  for (const { text, origin } of lines) {
    const [name, key] = [/^%.*?(?= =)/.exec(text)?.[0], results.get(origin ?? -1)];
    if (name && key) keys.set(name, key);
  }
  return keys;
}

/** @param {Set<string>} keys */
function inputNames(keys) {
  return [...inputKeys].filter(([, key]) => keys.has(key)).map(([name]) => name);
}

/** @param {string[]} names */
function few(names) {
  return names.slice(0, 8).join(", ") + (names.length > 8 ? ", …" : "");
}

/** How the code spells a key. @param {string} key */
function nameOf(key) {
  /** @type {Record<string, string>} */
  const prefixes = { initial: "%v", legal: "%v", machine: "v", slot: "slot", register: "%", instruction: "i" };
  const [form, name] = key.split("-");
  return (prefixes[form] ?? "b") + name;
}

/** The keys with all that they become and come from. @param {string[]} keys */
function relatives(keys) {
  const found = [later, earlier].map((links) => {
    const reached = new Set(keys);
    for (const key of reached) links.get(key)?.forEach((next) => reached.add(next));
    return [...reached];
  });
  return new Set(found.flat());
}

/** A trail's way through the stages, as `%sum → %v5 → v9 → r4, slot3`. @param {Set<string>} keys */
function describe(keys) {
  const inForm = (/** @type {string} */ form) => [...keys].filter((key) => key.startsWith(`${form}-`)).map(nameOf);
  const sources = inputNames(keys);
  const chart = data.listings.find(({ chart: each }) => each?.lanes[0])?.chart;
  const registers =
    chart?.bars.filter(([value]) => keys.has(`machine-${value}`)).map((bar) => chart.lanes[bar[3]]) ?? [];
  const steps = [
    sources.length > 0 ? sources : inForm("initial"),
    inForm("legal"),
    inForm("machine"),
    [...new Set(registers), ...inForm("slot")],
  ];
  return steps
    .filter((names) => names.length > 0)
    .map(few)
    .join(" → ");
}

/** @param {string} key @param {Column} column @returns {Trail} */
function trailOfKey(key, column) {
  const keys = relatives([key]);
  const definer = initial ?? column;
  const lines =
    keys.size > 1 ? definer.listing.lines.filter((line) => definer.defined(line).some((it) => keys.has(it))) : [];
  const origins = new Set(lines.flatMap(({ origin }) => origin ?? []));
  return { keys, origins, label: describe(keys) || nameOf(key), colour: "", id: key };
}

/** All that comes from a line's instruction of the input.
 * @param {Line} line @param {Column} column @returns {Trail | undefined} */
function trailOfLine(line, column) {
  if (line.origin === undefined) return undefined;
  const definer = initial ?? column;
  const last = definer.listing.lines.findLast(({ origin }) => origin === line.origin);
  const [keys, origins] = [relatives(last ? definer.defined(last) : []), new Set([line.origin])];
  return { keys, origins, label: describe(keys) || line.text.slice(0, 60), colour: "", id: `origin-${line.origin}` };
}

/** Starts to follow a trail, or stops if it is being followed, and says which. @param {Trail} trail */
function toggle(trail) {
  const isSame = (/** @type {Trail} */ known) => known.id === trail.id || known.label === trail.label;
  const isNew = !trails.some(isSame);
  trails = isNew ? trails.slice(1 - COLOURS.length) : trails.filter((known) => !isSame(known));
  if (isNew)
    trails.push({ ...trail, colour: COLOURS.find((colour) => trails.every((it) => it.colour !== colour)) ?? "" });
  paint();
  return isNew;
}

/** Highlights by rules of style, which also hold for the lines that are not built yet. */
function paint() {
  const rules = trails.flatMap(({ keys, origins, colour }) => [
    ...[...origins].map((origin) => `.line[data-origin="${origin}"] { background: ${colour}30; }`),
    ...[...keys].map(
      (key) => `.code [data-key="${CSS.escape(key)}"] { background: ${colour}; color: #000; fill: ${colour}; }`,
    ),
  ]);
  byId("highlights").textContent = rules.join("\n");
  const chips = trails.map((trail) => {
    const chip = element("button", "trail", `${trail.label}  ×`);
    chip.style.background = `${trail.colour}60`;
    chip.addEventListener("click", () => toggle(trail));
    return chip;
  });
  byId("trails").replaceChildren(...chips);
}

/** @param {Column} column */
function focusOn(column) {
  active = column;
  document.querySelector(".current")?.classList.remove("current");
}

/** Goes to the next line that passes a test, and on into the other open columns.
 * @param {(column: Column) => (line: Line) => unknown} testIn @param {1 | -1} direction */
function step(testIn, direction) {
  const open = columns.filter((column) => !column.isFolded);
  const first = Math.max(
    0,
    open.findIndex((column) => column === active),
  );
  for (let turn = 0; open.length > 0 && turn <= open.length; turn++) {
    const column = open[(first + open.length + turn * direction) % open.length];
    const [{ lines }, test] = [column.listing, testIn(column)];
    const edge = direction > 0 ? 0 : lines.length - 1;
    for (let at = turn > 0 ? edge : column.cursor + direction; at >= 0 && at < lines.length; at += direction) {
      if (!test(lines[at])) continue;
      focusOn(column);
      column.section.scrollIntoView({ inline: "nearest" });
      column.reveal(at)?.classList.add("current");
      return true;
    }
  }
  return false;
}

/** @param {KeyboardEvent} event */
function press(event) {
  const [find, trail] = [/** @type {HTMLInputElement} */ (byId("find")), trails.at(-1)];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    trails = [];
    find.blur();
    paint();
  } else if (event.target === find) {
    const wanted = find.value.trim().toLowerCase();
    const test = (/** @type {Line} */ line) => wholeText(line).toLowerCase().includes(wanted);
    const isFound = event.key !== "Enter" || step(() => test, event.shiftKey ? -1 : 1);
    find.style.borderColor = isFound ? "" : "var(--fault)";
  } else if (event.key === "/") {
    event.preventDefault();
    find.select();
  } else if (trail && (event.key === "n" || event.key === "p")) {
    step((column) => column.mentions(trail.keys), event.key === "n" ? 1 : -1);
  }
}

/** Opens a faulty stage and the whole one before it, then the favourites that fit. */
function openColumns() {
  const whole = columns.filter(({ listing }) => !["abi", "constraints"].includes(listing.stage));
  const faulty = whole.findIndex(({ listing }) => listing.complaint);
  const first = faulty < 0 ? [] : whole.slice(Math.max(0, faulty - 1), faulty + 1).toReversed();
  const favourites = FAVOURITES.flatMap((stage) => columns.filter(({ listing }) => listing.stage === stage));
  let room = innerWidth - 27 * columns.length;
  const chosen = [...new Set([...first, ...favourites, ...whole, ...columns])].filter((column, rank) => {
    room -= column.width - 27;
    return room >= 0 || rank < 2;
  });
  // A complaint can be scrolled to only when all columns have their widths.
  chosen.forEach((column) => column.section.classList.remove("folded"));
  columns.forEach((column) => column.fold(!chosen.includes(column)));
  first[0]?.section.scrollIntoView({ inline: "nearest" });
}

document.title = `${data.name} on ${data.target} · Affirm`;
byId("name").textContent = data.name;
byId("target").textContent = data.target;
byId("remarks").append(...data.remarks.map((remark) => element("div", "remark", remark)));
byId("columns").append(...columns.map(({ section }) => section));
document.addEventListener("keydown", press);
openColumns();
