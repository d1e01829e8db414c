// Which results a filter's text selects. Every term must match, and only as a whole.

class Filter {
  constructor(rows, texts) {
    this.texts = texts;
    // An op or a dtype is looked for in the problem alone: addmm's candidates are named triton_mm too.
    this.ofProblems = new Set(["mm", "bmm", "addmm", "baddbmm", "f16", "bf16", "f32", "tf32"]);
    for (const row of rows) for (const part of row.problem.split("-", 2)) this.ofProblems.add(part);
  }

  // The rows that match, each with only its matching cells.
  apply(text, rows) {
    const words = text.toLowerCase().replace(/\s*=\s*/g, "=").split(/[\s,]+/).filter(Boolean);
    const terms = words.map((word) => this.term(word));
    return rows.flatMap((row) => {
      const left = terms.filter((term) => !term.inRow(row));
      const cells = row.cells.filter((cell) => left.every((term) => term.inCell(cell)));
      return cells.length || !left.length ? [{ ...row, cells }] : [];
    });
  }

  term(word) {
    if (this.ofProblems.has(word)) {
      return { inRow: (row) => row.problem.split("-", 2).includes(word), inCell: () => false };
    }
    // The x of a shape separates terms too, so 16x16 finds 16x16x64 and not 16x160.
    const escaped = word.replace(/[^a-z0-9]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const pattern = new RegExp(`(?<=^|[^a-z0-9]|\\dx)${escaped}(?=$|[^a-z0-9]|x\\d)`, "i");
    const known = new Map();
    const has = (text) => known.get(text) ?? known.set(text, pattern.test(this.texts[text])).get(text);
    return {
      inRow: (row) => pattern.test(row.problem) || has(row.test) || row.backend === word,
      inCell: (cell) => has(cell.name) || has(cell.config) || cell.findings.some((parts) => parts.slice(0, 3).some(has)),
    };
  }
}
