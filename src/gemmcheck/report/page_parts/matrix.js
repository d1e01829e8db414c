// The grid of candidates against problems. Only the part in view is drawn, so its size costs nothing.

const STATES = [ // in the order of matrix.py
  { name: "rejected", mark: "", label: "rejected: autotuning discards it" },
  { name: "passed", mark: "", label: "passed" },
  { name: "known", mark: "k", label: "known issue" },
  { name: "unchecked", mark: "?", label: "unchecked" },
  { name: "new", mark: "×", label: "new finding" },
];
const FIRST_TROUBLE = 2;
const CELL = 17;
const LEAST_HEADER = 104;
const ADDRESS = "#candidates?";
const byId = (id) => document.getElementById(id);

class Matrix {
  constructor({ rows, texts }) {
    this.texts = texts;
    this.all = rows;
    for (const row of rows) {
      row.cells = row.cells.map(([name, state, end, facts, findings, config]) => ({ name, state, end, facts, findings, config }));
    }
    this.grid = byId("grid");
    this.canvas = this.grid.querySelector("canvas");
    byId("backend").append(...[...new Set(rows.map((row) => row.backend))].map((name) => new Option(name)));
    for (const { name, mark, label } of [...STATES].reverse()) {
      const swatch = element("i", "", mark || "\u00a0");
      swatch.style.background = `var(--${name})`;
      byId("legend").append(element("span", "", swatch, label));
    }
    byId("legend").append(element("span", "quiet", "blank: not offered or not chosen"));
    this.selection = new Filter(rows, texts);
    for (const id of ["backend", "search", "trouble"]) {
      byId(id).addEventListener("input", () => {
        this.filter();
        this.record(id === "search" && "typing");
      });
    }
    this.grid.addEventListener("scroll", () => this.draw());
    this.grid.addEventListener("keydown", (event) => this.step(event));
    this.canvas.addEventListener("click", (event) => this.click(...this.under(event)));
    this.canvas.addEventListener("mousemove", (event) => this.hover(...this.under(event)));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.grid);
    addEventListener("popstate", () => this.restore());
    this.restore();
  }

  // The controls and the chosen cell, as the query of an address.
  get state() {
    const [row, cell] = [this.rows[this.chosen[0]], this.chosenCell];
    const values = {
      backend: byId("backend").value,
      filter: byId("search").value,
      trouble: byId("trouble").checked && "1",
      problem: row?.problem,
      test: row && this.texts[row.test],
      candidate: cell && this.texts[cell.name],
    };
    return `${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
  }

  // A run of keystrokes of one kind is one step of the history.
  record(run) {
    const method = run && run === this.run ? "replaceState" : "pushState";
    this.run = run;
    history[method](this.state, "", ADDRESS + this.state);
  }

  // An address that names something else keeps the grid as it is, and remembers it for Back and reload.
  restore() {
    const isOurs = location.hash.startsWith(ADDRESS);
    const query = new URLSearchParams(isOurs ? location.hash.slice(ADDRESS.length) : history.state ?? (this.rows && this.state));
    byId("backend").value = query.get("backend");
    byId("backend").selectedIndex = Math.max(byId("backend").selectedIndex, 0);
    byId("search").value = query.get("filter") ?? "";
    byId("trouble").checked = query.has("trouble");
    this.filter();
    const named = (cell) => this.texts[cell.name] === query.get("candidate");
    const index = this.rows.findIndex((row) => row.problem === query.get("problem") &&
      [null, this.texts[row.test]].includes(query.get("test")) && (!query.has("candidate") || row.cells.some(named)));
    if (index >= 0) this.show(index, (this.rows[index].cells.find(named) ?? worst(this.rows[index]))?.column ?? 0);
    this.run = false;
    history.replaceState(this.state, "");
    if (isOurs) byId("candidates").scrollIntoView();
  }

  filter() {
    const [backend, least] = [byId("backend").value, byId("trouble").checked ? FIRST_TROUBLE : 0];
    const matching = this.selection.apply(byId("search").value, this.all.filter((each) => each.state >= least));
    this.rows = matching.filter((row) => row.backend === backend);
    this.arrange();
    const results = this.rows.reduce((sum, row) => sum + row.cells.length, 0);
    byId("shown").textContent = `problems: ${this.rows.length.toLocaleString("en")}, ` +
      `candidates: ${this.columns.length.toLocaleString("en")}, results: ${results.toLocaleString("en")}`;
    this.pointElsewhere(least || byId("search").value.trim() ? matching.filter((row) => row.backend !== backend) : []);
    this.grid.scrollTo(0, 0);
    this.choose(0, worst(this.rows[0])?.column ?? 0);
  }

  pointElsewhere(rows) {
    const buttons = [...new Set(rows.map((row) => row.backend))].map((name) => {
      const count = rows.filter((row) => row.backend === name).length;
      const button = element("button", "", `${name}: ${count.toLocaleString("en")} problem${count > 1 ? "s" : ""}`);
      button.addEventListener("click", () => {
        byId("backend").value = name;
        byId("backend").dispatchEvent(new Event("input"));
      });
      return [" ", button];
    });
    byId("elsewhere").replaceChildren(...(buttons.length ? ["Other backends have matches:", ...buttons.flat()] : []));
  }

  // A column is named from the tile onward, so that mm and bmm share those of their configs.
  // Columns with trouble come first. A name that one problem has twice gets two columns.
  arrange() {
    const columns = new Map();
    const placed = [];
    for (const row of this.rows) {
      const seen = new Map();
      for (const cell of row.cells) {
        const name = this.texts[cell.name].replace(/^.*?(?=\d+x\d+)/, "");
        seen.set(name, (seen.get(name) ?? 0) + 1);
        const key = seen.get(name) > 1 ? `${name}-(${seen.get(name)})` : name;
        if (!columns.has(key)) columns.set(key, { name: key, state: 1 });
        columns.get(key).state = Math.max(columns.get(key).state, cell.state);
        placed.push([cell, columns.get(key)]);
      }
    }
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.columns = [...columns.values()].sort((a, b) => b.state - a.state || compare(a.name, b.name));
    const labels = labelsOf(this.columns.map((column) => column.name));
    this.columns.forEach((column, index) => Object.assign(column, { index, label: labels[index] }));
    this.header = labels.reduce((most, label) => Math.max(most, Math.ceil(label.length * 6.1) + 10), LEAST_HEADER);
    this.canvas.textContent = labels.join(" "); // for those who cannot see the drawing
    for (const [cell, column] of placed) cell.column = column.index;
    this.longest = this.rows.reduce((most, row) => Math.max(most, row.problem.length), 12);
  }

  get margin() {
    return Math.round(Math.min(this.longest * 7.3 + 16, this.grid.clientWidth * 0.4));
  }

  draw() {
    const { grid, canvas, margin, header } = this;
    const full = header + this.rows.length * CELL + 4;
    Object.assign(byId("extent").style, { width: `${margin + this.columns.length * CELL}px`, height: `${full}px` });
    const [width, height] = [grid.clientWidth, Math.min(grid.clientHeight, full)];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    const [card, ink, quiet] = ["card", "ink", "quiet"].map(colour);
    const fills = STATES.map(({ name }) => colour(name));
    const x = (column) => margin + column * CELL - grid.scrollLeft;
    const y = (row) => header + row * CELL - grid.scrollTop;
    const paint = (fill, ...box) => { pen.fillStyle = fill; pen.fillRect(...box); };
    const write = (fill, ...text) => { pen.fillStyle = fill; pen.fillText(...text); };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${colour("mono")}`;
    for (let index = Math.floor(grid.scrollTop / CELL); index < this.rows.length && y(index) < height; index++) {
      const { problem, cells, state: gravest } = this.rows[index] ?? { problem: "", cells: [] };
      for (const { column, state } of cells.filter((cell) => x(cell.column + 1) > margin && x(cell.column) < width)) {
        paint(fills[state], x(column), y(index), CELL - 2, CELL - 2);
        if (STATES[state].mark) write(card, STATES[state].mark, x(column) + 4, y(index) + 12);
      }
      if (index === this.chosen[0]) {
        Object.assign(pen, { strokeStyle: ink, lineWidth: 2 }).strokeRect(x(this.chosen[1]) - 1, y(index) - 1, CELL, CELL);
      }
      paint(card, 0, y(index) - 1, margin - 2, CELL + 1);
      write(gravest >= FIRST_TROUBLE ? fills[gravest] : ink, shortened(problem, (margin - 16) / 7.3), 8, y(index) + 12);
    }
    paint(card, 0, 0, width, header - 2);
    pen.font = `10px ${colour("mono")}`;
    pen.rotate(-Math.PI / 2);
    for (const { label, index } of this.columns.filter((each) => x(each.index) >= margin && x(each.index) < width)) {
      write(index === this.chosen[1] ? ink : quiet, label, 5 - header, x(index) + 11);
    }
  }

  under({ offsetX, offsetY }) {
    const index = (position, start, scrolled) => (position < start ? -1 : Math.floor((position - start + scrolled) / CELL));
    return [index(offsetY, this.header, this.grid.scrollTop), index(offsetX, this.margin, this.grid.scrollLeft)];
  }

  hover(row, column) {
    this.canvas.title = [this.rows[row]?.problem, this.columns[column]?.name].filter(Boolean).join("\n");
  }

  click(index, column) {
    const row = this.rows[index];
    if (!row) return;
    this.choose(index, nearest(row, column)?.column ?? 0);
    this.record(false);
  }

  // Only cells that hold a result can be reached.
  step(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move || event.altKey || event.metaKey || !this.rows.length) return;
    event.preventDefault();
    let [index, column] = this.chosen;
    do index += move[0]; while (move[0] && this.rows[index]?.cells.length === 0);
    if (!this.rows[index]) return;
    const ahead = this.rows[index].cells.filter((cell) => move[0] || (cell.column - column) * move[1] > 0);
    if (!ahead.length) return;
    this.show(index, nearest({ cells: ahead }, column).column);
    this.record("stepping");
  }

  show(index, column) {
    const { grid } = this;
    const within = (value, least, most) => Math.max(least, Math.min(value, most));
    grid.scrollTop = within(grid.scrollTop, this.header + (index + 1) * CELL - grid.clientHeight, index * CELL);
    grid.scrollLeft = within(grid.scrollLeft, this.margin + (column + 1) * CELL - grid.clientWidth, column * CELL);
    this.choose(index, column);
  }

  get chosenCell() {
    return this.rows[this.chosen[0]]?.cells.find((each) => each.column === this.chosen[1]);
  }

  choose(index, column) {
    this.chosen = [index, column];
    this.draw();
    const [row, cell, texts] = [this.rows[index], this.chosenCell, this.texts];
    if (!row) return byId("detail").replaceChildren();
    byId("detail").className = `card ${cell ? STATES[cell.state].name : ""}`;
    byId("detail").replaceChildren(
      element("p", "place", cell ? `${texts[cell.name]} on ${row.problem}` : row.problem),
      element("p", "", element("b", "", cell ? STATES[cell.state].label : ""), " ", element("small", "", texts[row.test])),
      ...(cell?.findings ?? []).map((parts) => describeFinding(...parts.map((text) => texts[text]))),
      element("pre", "quiet", [texts[cell?.config ?? 0], texts[cell?.facts ?? 0]].filter(Boolean).join("\n")),
      copyable(cell && cell.end !== null ? row.start + texts[cell.end] : row.command),
    );
  }
}

const worst = (row) => [...(row?.cells ?? [])].sort((a, b) => b.state - a.state || a.column - b.column)[0];
const nearest = (row, column) => [...row.cells].sort((a, b) => Math.abs(a.column - column) - Math.abs(b.column - column))[0];
const copyable = (text) => element("div", "command", element("code", "", text), element("button", "", "Copy"));

function shortened(text, most) {
  return text.length > most + 0.5 ? `${text.slice(0, most - 1)}…` : text;
}

// Parts of the names that all columns share tell none of them apart, so the labels do without them.
function labelsOf(names) {
  const parts = names.map((name) => name.split("-"));
  const shared = new Set(parts[0]?.slice(1).filter((part) => parts.every((each) => each.includes(part))));
  const labels = parts.map((each) => each.filter((part, at) => !at || !shared.has(part)).join("-"));
  return new Set(labels).size === names.length ? labels : names;
}

function describeFinding(kind, known, message, picture, lines, source, script) {
  const listing = (title, text) => (text ? element("details", "listing", element("summary", "", title), copyable(text)) : "");
  const text = element(
    "div", "",
    element("pre", "", `${kind}${known && ` (known issue ${known})`}: ${message}`),
    lines && element("pre", "lines", lines),
    listing("The generated kernel", source),
    listing("A repro script that needs only torch", script),
  );
  const figure = /^\d/.test(picture) ? drawPicture(element("figure"), picture) : element("small", "", picture);
  return element("div", "example", text, figure);
}

if (byId("grid")) new Matrix(JSON.parse(byId("results").textContent));
