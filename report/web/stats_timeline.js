// Failures and outages over time, on the page of `sanity-check stats`.
{
  const { colour, data, element } = Sanity;
  const { card, heading, span } = Sanity.layout;
  const { date, isShort, marked } = Sanity.statsWords;
  const { painted } = Sanity.page;

  const bars = (title, key, tone) =>
    painted((parent) => {
      const canvas = element("canvas", { role: "img", ariaLabel: title });
      parent.append(element("div", { className: "curves" }, canvas));
      const ticks = { color: colour("muted"), font: { size: 11 }, maxRotation: 0 };
      const label = (slice) => (isShort() ? Sanity.time(slice.start) : date(slice.start));
      const datasets = [
        {
          label: title,
          data: data.timeline.map((slice) => slice[key]),
          backgroundColor: colour(tone),
          maxBarThickness: 40,
        },
      ];
      new Chart(canvas, {
        type: "bar",
        data: { labels: data.timeline.map(label), datasets },
        options: {
          animation: false,
          maintainAspectRatio: false,
          interaction: { mode: "index", intersect: false },
          plugins: { legend: { display: false } },
          scales: {
            x: { grid: { display: false }, ticks: { ...ticks, maxTicksLimit: 6 } },
            y: {
              grid: { color: colour("rule"), drawBorder: false },
              ticks: { ...ticks, maxTicksLimit: 6, precision: key === "failures" ? 0 : undefined },
            },
          },
        },
      });
    });

  Sanity.statsTimeline = () => {
    if (data.timeline.length < 2 || data.worst_nodes.length === 0) return false;
    const last = data.timeline.at(-1);
    const step = { 3600: "hour", 86400: "day", 604800: "week" }[last.end - last.start] ?? "four weeks";
    return element(
      "div",
      { id: "timeline", className: "columns" },
      card("failures-over-time", heading("Failures", `each ${step}`), bars("Failures", "failures", "fault")),
      card(
        "outages-over-time",
        heading("Node-hours out of service for them", span("muted", marked("timeline.node_hours_out", `each ${step}`))),
        bars("Node-hours", "node_hours_out", "warn"),
      ),
    );
  };
}
