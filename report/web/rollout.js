// The page of `rollout`: the conclusion, then what it rests on.
{
  const { badge, colour, count, element, number, table, tile, time } = Sanity;
  const { banner, card, columns, heading, masthead, note, small, span } = Sanity.layout;
  const { longTable, painted } = Sanity.page;
  const { hostlist } = Sanity.words;
  const report = Sanity.data;
  const { jobs, would_have: would } = report;

  const readiness = {
    enforce: ["enforce", "pass"],
    refit: ["with the drop-in", "warn"],
    "too-few-runs": ["too few runs", "skipped"],
    "often-inconclusive": ["often inconclusive", "warn"],
    "keep-observing": ["keep observing", "fault"],
  };
  const markColours = { F: "fault", P: "warn", D: "pass" };
  const nameOf = (check) => span("name", check || "the gate");

  const top = () => {
    const waiting = report.has_evidence ? ["Not yet", "warn"] : ["No data", "muted"];
    const [word, tone] = report.can_enforce ? ["Enforce", "pass"] : waiting;
    return banner(word, tone, [report.conclusion, ...report.notes.map((text) => span("muted", text))]);
  };

  const tiles = () => {
    const { median, p95 } = jobs.seconds_added;
    const estimated = jobs.estimated ? ", estimated" : "";
    const ended = would.requeued + would.held + would.stopped;
    const { brake } = would;
    return element(
      "section",
      { id: "totals", className: "tiles" },
      tile("Jobs checked", number(jobs.checked), `on ${count(report.node_count, "node")}${estimated}`),
      tile("Time added to a job", number(median, "s"), `${number(p95, "s")} at the 95th percentile${estimated}`),
      tile("Nodes it would have drained", number(would.drained.length), `of ${number(report.node_count)}`),
      tile("Jobs it would have ended", number(ended), `${number(would.requeued)} of them requeued`),
      brake.tripped_at
        ? tile("The brake", "Would trip", time(brake.tripped_at), "fault")
        : tile("The brake", "Holds", `${number(brake.most_at_once)} of its ${number(brake.total_limit)} nodes at most`),
    );
  };

  const advice = () =>
    card(
      "advice",
      heading("Advice", "Check by check."),
      table(
        ["Check", "Readiness", "Runs", "Inconclusive", "Advice"],
        report.checks.map((check) => [
          nameOf(check.check),
          badge(...readiness[check.readiness]),
          number(check.runs),
          number(check.inconclusive),
          [
            check.text,
            check.inconclusive > 0 && small(`Mostly ${check.usual_cause}`),
            check.inconclusive_on.length > 0 &&
              small(
                `Inconclusive on ${hostlist(check.inconclusive_on.slice(0, 40))}${check.inconclusive_on.length > 40 ? " and more" : ""}`,
              ),
          ],
        ]),
      ),
    );

  const failureRow = (row) => [
    row.node ? span("name", row.node) : span("muted", "no node"),
    nameOf(row.check),
    time(row.first),
    number(row.times),
    number(row.jobs),
    [
      row.headline,
      " ",
      row.drill && badge("drill", "skipped"),
      row.was_drained && badge("was drained", "fault"),
      row.over && badge("over", "pass"),
    ],
  ];

  const actions = () =>
    card(
      "actions",
      heading("Drains and requeues"),
      [...report.sentences.jobs, ...report.sentences.actions].map((text) => element("p", {}, text)),
      ...(would.failures.length > 0
        ? longTable("failures", ["Node", "Check", "First", "Times", "Jobs", "Evidence"], would.failures, failureRow, {
            printed: 100,
          })
        : []),
    );

  const drawThresholds = ({ ctx, chartArea, scales }, marks) => {
    ctx.save();
    ctx.lineWidth = 2;
    for (const mark of marks) {
      ctx.strokeStyle = colour(markColours[mark.letter]);
      ctx.setLineDash(mark.letter === "D" ? [5, 4] : []);
      ctx.stroke(new Path2D(`M${scales.x.getPixelForValue(mark.at)} ${chartArea.top}V${chartArea.bottom}`));
    }
    ctx.restore();
  };

  // A bar of one device stays visible beside one of a thousand.
  const histogram = (parent, { plot, unit, title }) => {
    const width = (plot.high - plot.low) / plot.healthy.length;
    const bars = (label, counts, tone) => ({
      label,
      data: counts.map((y, bin) => ({ x: plot.low + (bin + 0.5) * width, y: y || null })),
      backgroundColor: colour(tone),
      barPercentage: 0.9,
      categoryPercentage: 1,
      grouped: false,
      minBarLength: 6,
    });
    const axis = (more) => ({
      grid: { color: colour("rule") },
      ...more,
      ticks: { color: colour("muted"), ...more.ticks },
    });
    parent.className = "histogram";
    const canvas = parent.appendChild(element("canvas", { role: "img", ariaLabel: title }));
    return new Chart(canvas, {
      type: "bar",
      data: { datasets: [bars("Apart", plot.apart, "fault"), bars("Healthy", plot.healthy, "accent")] },
      options: {
        animation: false,
        maintainAspectRatio: false,
        plugins: {
          legend: { display: false },
          tooltip: { callbacks: { title: ([bar]) => number(bar.parsed.x, unit) } },
        },
        scales: {
          x: axis({
            type: "linear",
            offset: false,
            min: plot.low,
            max: plot.high,
            grid: { display: false },
            ticks: { includeBounds: false, maxTicksLimit: 8 },
          }),
          y: axis({ beginAtZero: true, ticks: { precision: 0, maxTicksLimit: 4 } }),
        },
      },
      plugins: [{ id: "thresholds", afterDatasetsDraw: (chart) => drawThresholds(chart, plot.marks) }],
    });
  };

  const figureCard = (figure, index) =>
    card(
      `figure-${index}`,
      element("h3", {}, figure.title),
      painted((parent) => histogram(parent, figure)),
      element(
        "p",
        { className: "thresholds" },
        figure.plot.marks.map((mark) => span(markColours[mark.letter], `${mark.name} ${number(mark.at)}`)),
      ),
      figure.text.map((text) => note(text)),
    );

  const dropIn = () =>
    card(
      "drop-in",
      heading("Drop-in", "For sanity-check.conf.d/70-rollout.conf."),
      element("pre", { className: "scroll" }, report.drop_in),
      note(element("code", {}, "sanity-check rollout --drop-in"), " prints it."),
    );

  Sanity.page.show(() => [
    masthead("Rollout", `${time(report.since)} to ${time(report.until)}`, "sanity-check"),
    top(),
    ...(report.has_evidence
      ? [
          tiles(),
          actions(),
          report.figures.length > 0 &&
            heading("Figures", "Each device at its slowest run. Red bars stand apart from the others."),
          columns(report.figures.map(figureCard)),
          advice(),
          dropIn(),
        ]
      : []),
  ]);
}
