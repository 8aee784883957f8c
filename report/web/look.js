// What every page builds itself from. Text is always put in as text, whoever wrote it.
globalThis.Sanity = {
  data: JSON.parse(document.getElementById("data").textContent),

  // Properties are the element's own, such as className and onclick. Children that are false or null are left out.
  element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.flat().filter((child) => child || child === 0));
    return made;
  },

  // A colour of look.css, or that of a verdict.
  colour(name) {
    const own = { slow: "fault", inconclusive: "warn", skipped: "muted" }[name] ?? name;
    return getComputedStyle(document.documentElement).getPropertyValue(`--${own}`).trim();
  },

  number(value, unit = "") {
    if (!Number.isFinite(value)) return "no data";
    const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
    const suffix = { "": "", "%": "%", C: " °C" }[unit] ?? ` ${unit}`;
    return value.toLocaleString("en", digits) + suffix;
  },

  count: (count, thing) => `${Sanity.number(count)} ${thing}${count === 1 ? "" : "s"}`,

  // Seconds since 1970, in the reader's time zone.
  time: (seconds) =>
    new Date(seconds * 1000).toLocaleString("en-GB", {
      day: "numeric",
      month: "short",
      hour: "2-digit",
      minute: "2-digit",
    }),

  badge: (text, verdict = text) => Sanity.element("span", { className: `badge ${verdict}` }, text),

  tile(label, figure, detail, verdict = "") {
    const { element } = Sanity;
    return element(
      "div",
      { className: "card" },
      element("div", { className: "muted" }, label),
      figure instanceof Node ? figure : element("div", { className: `figure ${verdict}` }, figure),
      element("div", { className: "muted" }, detail),
    );
  },

  // Half a dial, for a share from 0 to 1.
  gauge(share) {
    const known = Number.isFinite(share);
    const percent = known ? Math.min(100, Math.max(0, 100 * share)) : 0;
    const arc = 'd="M6 50a44 44 0 0 1 88 0" pathLength="100"';
    return Sanity.element("div", {
      innerHTML: `<svg class="gauge" viewBox="0 0 100 52" role="img"><path ${arc}/>
        <path ${arc} stroke-dasharray="${percent} 100"/><text x="50" y="49">${known ? `${Math.round(percent)}%` : "–"}</text></svg>`,
    });
  },

  // The column at `prose` takes the spare width, and wraps.
  table(headings, rows, prose = headings.length - 1) {
    const { element } = Sanity;
    const cell = (content, column) => element("td", { className: column === prose ? "prose" : "" }, content);
    return element(
      "div",
      { className: "scroll" },
      element(
        "table",
        {},
        element(
          "thead",
          {},
          element(
            "tr",
            {},
            headings.map((text) => element("th", {}, text)),
          ),
        ),
        element(
          "tbody",
          {},
          rows.map((row) => element("tr", {}, row.map(cell))),
        ),
      ),
    );
  },
};
