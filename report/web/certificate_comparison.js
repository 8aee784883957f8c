// What changed between an earlier certificate and the one that the page shows.
{
  const { badge, count, element, grades } = Sanity;
  const { longTable } = Sanity.page;
  const { card, columns, heading, hosts, note, span } = Sanity.layout;
  const { capital, figure } = Sanity.words;

  const trendOf = ({ earlier, later }) => {
    if (!earlier || !later)
      return { order: later ? 3 : 1, badge: badge(later ? "now measured" : "no longer measured", "muted") };
    return later > earlier
      ? { order: 0, badge: badge("worse", "fault") }
      : { order: 2, badge: badge("better", "pass") };
  };

  const gradeChanges = (run, comparison) => {
    const changes = comparison.grades
      .map((change) => ({ ...change, trend: trendOf(change) }))
      .sort((a, b) => a.trend.order - b.trend.order);
    const row = ({ node, dimension, earlier, later, trend }) => [
      node ? run.nodeLink(node) : "the cluster",
      dimension,
      grades.badge(earlier),
      grades.badge(later),
      trend.badge,
    ];
    return changes.length > 0
      ? longTable("changes", ["Where", "Dimension", "Earlier", "Now", ""], changes, row, { printed: 200 })
      : note("No grade has changed.");
  };

  // Percentages and temperatures move by steps, where a ratio would mislead.
  const medianChanges = (run, comparison) => {
    const changes = comparison.metrics
      .map(({ key, earlier, later }) => {
        const { label, unit } = run.metric.get(key);
        const steps = { "%": "points", C: "C", "": "" }[unit] ?? (earlier === 0 ? unit : undefined);
        return {
          label,
          unit,
          earlier,
          later,
          by: steps === undefined ? 100 * (later / earlier - 1) : later - earlier,
          byUnit: steps ?? "%",
        };
      })
      .sort((a, b) => Math.abs(b.by) - Math.abs(a.by));
    const row = ({ label, unit, earlier, later, by, byUnit }) => [
      capital(label),
      figure(earlier, unit),
      figure(later, unit),
      Math.abs(by) < 0.05
        ? span("muted", "none")
        : element("strong", {}, (by > 0 ? "+" : "") + figure(Math.round(10 * by) / 10, byUnit)),
    ];
    return longTable("medians", ["Median, over what is in both", "Earlier", "Now", "Change"], changes, row, {
      printed: 200,
      prose: 0,
    });
  };

  const inlet = (sensitivity) =>
    sensitivity
      ? element(
          "p",
          {},
          `Each degree at the inlet moves the GPUs' temperature by ${sensitivity.celsius_per_celsius.toFixed(2)} °C `,
          `and their rate by ${sensitivity.rate_percent_per_celsius.toFixed(2)}%, over ${count(sensitivity.devices, "GPU")}.`,
        )
      : note("Sensitivity to the inlet temperature is not measured: it needs GPUs, and inlets 2 °C apart.");

  Sanity.comparisonSection = (run, earlier, comparison) =>
    card(
      "comparison",
      heading(
        `Since ${Sanity.verdictSections.date(earlier.started)}`,
        `The verdict was “${earlier.verdict}”, and is now “${run.verdict}”.`,
        earlier.burn_seconds !== run.burn_seconds && span("warn", "The burns differ in length."),
      ),
      columns([element("div", {}, gradeChanges(run, comparison)), element("div", {}, medianChanges(run, comparison))]),
      hosts("New nodes", comparison.added),
      hosts("Nodes that are gone", comparison.removed),
      comparison.replaced.length > 0 &&
        element("p", { className: "hosts" }, span("muted", "Replaced: "), comparison.replaced.join(", ")),
      inlet(comparison.inlet_sensitivity),
    );
}
