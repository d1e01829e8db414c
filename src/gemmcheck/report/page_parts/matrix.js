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
const HEADER = 104;
const byId = (id) => document.getElementById(id);

class Matrix {
  constructor({ rows, texts }) {
    this.texts = texts;
    this.all = rows;
    for (const row of rows) {
      row.cells = row.cells.map(([name, state, end, facts, findings]) => ({ name, state, end, facts, findings }));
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
    for (const id of ["backend", "search", "trouble"]) byId(id).addEventListener("input", () => this.filter());
    this.grid.addEventListener("scroll", () => this.draw());
    this.grid.addEventListener("keydown", (event) => this.step(event));
    this.canvas.addEventListener("click", (event) => this.choose(...this.under(event)));
    this.canvas.addEventListener("mousemove", (event) => this.hover(...this.under(event)));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.grid);
    this.filter();
  }

  // Every word must be in the problem, the test, the candidate's name or one of its findings.
  filter() {
    this.lowered ??= this.texts.map((text) => text.toLowerCase());
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (word, text) => this.lowered[text].includes(word);
    const matches = (cell, word) =>
      has(word, cell.name) || cell.findings.some((parts) => parts.slice(0, 3).some((text) => has(word, text)));
    const [backend, least] = [byId("backend").value, byId("trouble").checked ? FIRST_TROUBLE : 0];
    this.rows = [];
    for (const row of this.all.filter((each) => each.backend === backend && each.state >= least)) {
      const left = words.filter((word) => !row.problem.toLowerCase().includes(word) && !has(word, row.test));
      const cells = row.cells.filter((cell) => left.every((word) => matches(cell, word)));
      if (cells.length || !left.length) this.rows.push({ ...row, cells });
    }
    this.arrange();
    const results = this.rows.reduce((sum, row) => sum + row.cells.length, 0);
    byId("shown").textContent = `problems: ${this.rows.length.toLocaleString("en")}, ` +
      `candidates: ${this.columns.length.toLocaleString("en")}, results: ${results.toLocaleString("en")}`;
    this.grid.scrollTo(0, 0);
    const [first] = [...(this.rows[0]?.cells ?? [])].sort((a, b) => b.state - a.state);
    this.choose(0, first?.column ?? 0);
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
        const key = `${name} ${seen.get(name)}`;
        if (!columns.has(key)) columns.set(key, { name, state: 1 });
        columns.get(key).state = Math.max(columns.get(key).state, cell.state);
        placed.push([cell, columns.get(key)]);
      }
    }
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.columns = [...columns.values()].sort((a, b) => b.state - a.state || compare(a.name, b.name));
    this.columns.forEach((column, index) => { column.index = index; });
    for (const [cell, column] of placed) cell.column = column.index;
    this.longest = this.rows.reduce((most, row) => Math.max(most, row.problem.length), 12);
  }

  get margin() {
    return Math.round(Math.min(this.longest * 7.3 + 16, this.grid.clientWidth * 0.4));
  }

  draw() {
    const { grid, canvas, margin } = this;
    const full = HEADER + this.rows.length * CELL + 4;
    Object.assign(byId("extent").style, { width: `${margin + this.columns.length * CELL}px`, height: `${full}px` });
    const [width, height] = [grid.clientWidth, Math.min(grid.clientHeight, full)];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    const [card, ink, quiet] = ["card", "ink", "quiet"].map(colour);
    const fills = STATES.map(({ name }) => colour(name));
    const x = (column) => margin + column * CELL - grid.scrollLeft;
    const y = (row) => HEADER + row * CELL - grid.scrollTop;
    const paint = (fill, ...box) => { pen.fillStyle = fill; pen.fillRect(...box); };
    const write = (fill, ...text) => { pen.fillStyle = fill; pen.fillText(...text); };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${colour("mono")}`;
    for (let index = Math.floor(grid.scrollTop / CELL); index < this.rows.length && y(index) < height; index++) {
      const { problem, cells, state: worst } = this.rows[index] ?? { problem: "", cells: [] };
      for (const { column, state } of cells.filter((cell) => x(cell.column + 1) > margin && x(cell.column) < width)) {
        paint(fills[state], x(column), y(index), CELL - 2, CELL - 2);
        if (STATES[state].mark) write(card, STATES[state].mark, x(column) + 4, y(index) + 12);
      }
      if (index === this.chosen[0]) {
        Object.assign(pen, { strokeStyle: ink, lineWidth: 2 }).strokeRect(x(this.chosen[1]) - 1, y(index) - 1, CELL, CELL);
      }
      paint(card, 0, y(index) - 1, margin - 2, CELL + 1);
      write(worst >= FIRST_TROUBLE ? fills[worst] : ink, shortened(problem, (margin - 16) / 7.3), 8, y(index) + 12);
    }
    paint(card, 0, 0, width, HEADER - 2);
    pen.font = `10px ${colour("mono")}`;
    pen.rotate(-Math.PI / 2);
    for (const { name, index } of this.columns.filter((each) => x(each.index) >= margin && x(each.index) < width)) {
      write(index === this.chosen[1] ? ink : quiet, shortened(name, 16), 5 - HEADER, x(index) + 11);
    }
  }

  under({ offsetX, offsetY }) {
    const index = (position, start, scrolled) => (position < start ? -1 : Math.floor((position - start + scrolled) / CELL));
    return [index(offsetY, HEADER, this.grid.scrollTop), index(offsetX, this.margin, this.grid.scrollLeft)];
  }

  hover(row, column) {
    this.canvas.title = [this.rows[row]?.problem, this.columns[column]?.name].filter(Boolean).join("\n");
  }

  step(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const { grid } = this;
    const within = (value, least, most) => Math.max(least, Math.min(value, most));
    const row = within(this.chosen[0] + move[0], 0, this.rows.length - 1);
    const column = within(this.chosen[1] + move[1], 0, this.columns.length - 1);
    grid.scrollTop = within(grid.scrollTop, HEADER + (row + 1) * CELL - grid.clientHeight, row * CELL);
    grid.scrollLeft = within(grid.scrollLeft, this.margin + (column + 1) * CELL - grid.clientWidth, column * CELL);
    this.choose(row, column);
  }

  choose(index, column) {
    this.chosen = [index, column];
    this.draw();
    const [row, texts] = [this.rows[index], this.texts];
    if (!row) return byId("detail").replaceChildren();
    const cell = row.cells.find((each) => each.column === column);
    const command = cell && cell.end !== null ? row.start + texts[cell.end] : row.command;
    byId("detail").className = `card ${cell ? STATES[cell.state].name : ""}`;
    byId("detail").replaceChildren(
      element("p", "place", cell ? `${texts[cell.name]} on ${row.problem}` : row.problem),
      element("p", "", element("b", "", cell ? STATES[cell.state].label : ""), " ", element("small", "", texts[row.test])),
      ...(cell?.findings ?? []).map((parts) => describeFinding(...parts.map((text) => texts[text]))),
      element("pre", "quiet", texts[cell?.facts ?? 0]),
      element("div", "command", element("code", "", command), element("button", "", "Copy")),
    );
  }
}

function shortened(text, most) {
  return text.length > most + 0.5 ? `${text.slice(0, most - 1)}…` : text;
}

function describeFinding(kind, known, message, picture) {
  const text = element("div", "", element("pre", "", `${kind}${known && ` (known issue ${known})`}: ${message}`));
  const figure = /^\d/.test(picture) ? drawPicture(element("figure"), picture) : element("small", "", picture);
  return element("div", "example", text, figure);
}

if (byId("grid")) new Matrix(JSON.parse(byId("results").textContent));
