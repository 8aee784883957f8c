// What a certificate and a job's report are both made of. The whole page is drawn again when the reader chooses.
{
  const { element, heatMap, number, table } = Sanity;
  const main = document.getElementById("report");
  const choices = new Map();
  const mostInMatrix = 25;
  let paintings = [];
  let compose;

  const onPaper = () => document.documentElement.classList.contains("paper");

  const draw = () => {
    const [scrolled, focused] = [scrollY, document.activeElement?.id];
    for (const chart of Object.values(Chart.instances)) chart.destroy();
    paintings = [];
    try {
      main.replaceChildren(...compose().flat().filter(Boolean));
      for (const paint of paintings) paint();
    } catch (error) {
      // Half a report could read as a clean one.
      main.replaceChildren(
        element(
          "div",
          { className: "card notice fault", role: "alert" },
          `The figures in this file are damaged, and cannot be shown: ${error.message}`,
        ),
      );
    }
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    scrollTo(0, scrolled);
  };

  const show = (page) => {
    compose = page;
    let width = innerWidth;
    addEventListener("resize", () => {
      if (width !== innerWidth && !onPaper()) draw();
      width = innerWidth;
    });
    for (const name of ["beforeprint", "afterprint"]) {
      addEventListener(name, () => {
        document.documentElement.classList.toggle("paper", name === "beforeprint");
        draw();
      });
    }
    matchMedia("(prefers-color-scheme: dark)").onchange = () => onPaper() || draw();
    draw();
  };

  const choose = (name, value) => {
    choices.set(name, value);
    draw();
  };

  // Returns the chosen one of `options`, and the control that chooses.
  const chooser = (id, options, label) => {
    const chosen = options.find((option) => label(option) === choices.get(id)) ?? options[0];
    const control = element(
      "select",
      { id, ariaLabel: "What the colours show", onchange: () => choose(id, control.value) },
      options.map((option) => element("option", { value: label(option), selected: option === chosen }, label(option))),
    );
    return [chosen, control];
  };

  // A chart takes its size from its place in the document, so it is painted last.
  const painted = (paint) => {
    const parent = element("div", {});
    paintings.push(() => paint(parent));
    return parent;
  };

  const span = (className, ...children) => element("span", { className }, ...children);
  const note = (...children) => element("p", { className: "muted" }, ...children);
  const small = (...children) => element("small", {}, ...children);
  const heading = (title, ...more) =>
    element(
      "div",
      { className: "heading" },
      element("h2", {}, title),
      more.map((part) => (typeof part === "string" ? span("muted", part) : part)),
    );
  const card = (id, ...children) => element("section", { id, className: "card" }, ...children);
  const columns = (cards, wide) =>
    cards.some(Boolean) && element("div", { className: wide ? "columns wide" : "columns" }, cards);

  const masthead = (title, ...facts) =>
    element(
      "header",
      { className: "masthead" },
      element("h1", {}, title),
      facts.filter(Boolean).map((fact) => span("muted", fact)),
    );

  const banner = (word, tone, lines) =>
    element(
      "section",
      { id: "verdict", className: `card ${tone}` },
      element("strong", {}, word),
      element(
        "div",
        { className: "ink" },
        lines.filter(Boolean).map((line) => element("p", {}, line)),
      ),
    );

  // The first `few` entries, and a button for the rest. Paper has no buttons, and gets `printed`.
  const longTable = (id, headings, entries, rowOf, { few = 8, printed = few, prose } = {}) => {
    const asked = few + (choices.get(`${id}-more`) ?? 0);
    const shown = onPaper() ? Math.max(printed, asked) : asked;
    const rest = entries.length - shown;
    const step = Math.min(rest, 1000);
    const more = { id: `${id}-more`, className: "more", onclick: () => choose(more.id, asked - few + step) };
    return [
      table(headings, entries.slice(0, shown).map(rowOf), prose),
      rest > 0 &&
        (onPaper()
          ? note(`And ${number(rest)} more.`)
          : element("button", more, `Show ${number(step)} more${step < rest ? ` of ${number(rest)}` : ""}`)),
    ];
  };

  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  const distinct = (names) => [...new Set(names)].sort(inOrder);
  // A name that leads a sentence, as in "gpu3 hung" or "burn: ...", is left as it is spelt.
  const capital = (text) => (/^\S*[\d:]/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
  const listed = (words) => new Intl.ListFormat("en-GB").format(words);

  const grouped = (entries, keyOf) => {
    const groups = new Map();
    for (const entry of entries) {
      const key = keyOf(entry);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(entry);
    }
    return groups;
  };

  // In Slurm's syntax: gpu[01-04,07].
  const hostlist = (names) => {
    const parts = distinct(names).map((name) => /^(.*?)(\d{0,9})$/s.exec(name));
    return [...grouped(parts, ([name, stem, digits]) => (digits ? `${stem}[` : name))]
      .map(([opening, members]) => {
        if (members.length === 1) return members[0][0];
        const runs = [];
        for (const [, , digits] of members) {
          const last = runs.at(-1)?.at(-1);
          if (last && String(Number(last) + 1).padStart(last.length, "0") === digits) runs.at(-1)[1] = digits;
          else runs.push([digits]);
        }
        return `${opening}${runs.map((run) => run.join("-")).join(",")}]`;
      })
      .join(",");
  };

  const hosts = (label, names) =>
    names.length > 0 &&
    element("p", { className: "hosts" }, span("muted", `${label}: `), element("code", {}, hostlist(names)));

  // Null if nothing was measured.
  const spreadOf = (values) => {
    const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
    const count = sorted.length;
    if (count === 0) return null;
    return {
      count,
      min: sorted[0],
      max: sorted[count - 1],
      median: (sorted[(count - 1) >> 1] + sorted[count >> 1]) / 2,
    };
  };

  const rounded = (value, unit) => (unit === "%" || unit === "C" ? Math.round(10 * value) / 10 || 0 : value);
  const figure = (value, unit) =>
    Number.isFinite(value) ? number(rounded(value, unit), unit === "us" ? "µs" : unit) : "not measured";
  const range = ({ min, max }, unit) =>
    figure(min, unit) !== figure(max, unit) && `${number(rounded(min, unit))} to ${figure(max, unit)}`;

  // The worse, the darker. The scale reaches a fifth past the median, or the scatter of healthy devices would fill it.
  const colourMap = (values, options) =>
    painted((parent) => {
      const { min, max, median } = spreadOf(values) ?? { min: 0, max: 0, median: 0 };
      const high = Math.max(max, options.unit === "%" ? Math.min(100, Math.max(10, 1.2 * median)) : 1.2 * median);
      heatMap(parent, {
        blank: "not measured",
        ramp: "worry",
        reversed: options.lessIsWorse,
        ...options,
        unit: options.unit === "us" ? "µs" : options.unit,
        range: options.lessIsWorse ? [Math.min(min, 0.8 * median), max] : [min, high || 1],
      });
    });

  /**
   * `pairs` are {nodes: [one, other], value}. In a large cluster few of all pairs are ever measured, so a cell then
   * stands for two runs of neighbouring nodes. A cell shows its worst pair.
   */
  const pairMatrix = (names, pairs, { title, unit, lessIsWorse }) => {
    const each = Math.ceil(names.length / mostInMatrix);
    const side = Math.ceil(names.length / each);
    const places = new Map(names.map((name, index) => [name, Math.floor(index / each)]));
    const worstFirst = pairs
      .filter((pair) => Number.isFinite(pair.value))
      .sort((a, b) => (lessIsWorse ? a.value - b.value : b.value - a.value));
    const cells = new Map();
    for (const pair of worstFirst) {
      const [row, column] = pair.nodes.map((name) => places.get(name));
      for (const cell of [row * side + column, column * side + row]) cells.set(cell, cells.get(cell) ?? pair);
    }
    const labels = Array.from({ length: side }, (_, run) => names[run * each] + (each > 1 ? "…" : ""));
    return [
      colourMap(
        worstFirst.map((pair) => pair.value),
        {
          title,
          unit,
          rows: labels,
          columns: labels,
          square: side > 8,
          height: 580,
          lessIsWorse,
          value: (row, column) => cells.get(row * side + column)?.value,
          describe: (row, column) => (each > 1 ? cells.get(row * side + column)?.nodes.join(" with ") : ""),
        },
      ),
      each > 1 && note(`Each row and column is ${each} nodes, and each cell the worst pair among them.`),
      names.length > 8 &&
        table(
          ["Worst pairs", capital(title)],
          worstFirst.slice(0, 3).map((pair) => [span("name", pair.nodes.join(" with ")), figure(pair.value, unit)]),
        ),
    ];
  };

  Sanity.page = { choices, choose, chooser, longTable, painted, show };
  Sanity.layout = { banner, card, columns, heading, hosts, masthead, note, small, span };
  Sanity.words = { capital, figure, hostlist, listed, range };
  Sanity.lists = { distinct, grouped, inOrder, spreadOf };
  Sanity.maps = { colourMap, pairMatrix };
}
