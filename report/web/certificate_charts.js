// A certificate's charts: the burn over time, cooling by place, the pairs of nodes, and storage.
{
  const { colour, count, curves, element, grades, number, table } = Sanity;
  const { choices, chooser, painted } = Sanity.page;
  const { card, columns, heading, note, span } = Sanity.layout;
  const { figure, listed } = Sanity.words;
  const { distinct, grouped, inOrder } = Sanity.lists;
  const { colourMap, pairMatrix } = Sanity.maps;
  const mostLines = 8;

  // Those that are `rare` get a chart only if they ever left zero.
  const channels = [
    { key: "tflops", title: "Verified rate", unit: "TFLOP/s" },
    { key: "celsius", title: "Temperature", unit: "C" },
    { key: "watts", title: "Power", unit: "W" },
    { key: "sm_mhz", title: "SM clock", unit: "MHz", zero: true },
    { key: "memory_gb_per_s", title: "Memory bandwidth", unit: "GB/s" },
    { key: "tensor_active_percent", title: "Tensor activity", unit: "%" },
    { key: "throttled_percent", title: "Throttled for heat", unit: "%", rare: true },
    { key: "ecc_corrected", title: "Corrected ECC errors", unit: "", rare: true },
  ];

  // The devices that get a line of their own, whether a band stands behind them, and a caption.
  const castOf = (run) => {
    const kept = run.curves.devices;
    const chosen = choices.get("node");
    const own = kept.filter((each) => each.node === chosen);
    const byPlace = (all) => [...all].sort((a, b) => inOrder(`${a.node} ${a.device}`, `${b.node} ${b.device}`));
    if (own.length > 0)
      return {
        drawn: byPlace(own),
        caption: `Of ${chosen}${own.length < run.nodeNamed.get(chosen).devices.length ? `, as far as its curves were kept` : ""}.`,
      };
    if (run.devices.length <= mostLines) return { drawn: byPlace(kept), caption: "" };
    const isPoor = ({ node, device }) =>
      Object.values(run.nodeNamed.get(node).devices.find((each) => each.label === device).grades).some(
        (grade) => grade && grade !== "A",
      );
    const drawn = kept.filter(isPoor).slice(0, 4);
    const caption = `The median and range of ${count(run.devices.length, run.noun)}${drawn.length > 0 ? ", and the worst by name" : ""}.`;
    return { drawn, banded: true, caption: caption + (chosen ? ` No curves of ${chosen} were kept.` : "") };
  };

  const burn = (run, earlier) => {
    const { seconds, bands } = run.curves;
    if (seconds.length === 0) return null;
    const { drawn, banded, caption } = castOf(run);
    const chart = ({ key, title, unit, zero }) => {
      // A channel that is sampled seldom has gaps, which are no outage.
      const known = seconds.map((_, index) => index).filter((index) => bands[key].median[index] !== null);
      const pick = (trace) => known.map((index) => trace[index]);
      const lines = drawn.map((each, index) => ({
        name: run.nodes.length > 1 ? `${each.node} ${each.device}` : each.device,
        values: pick(each.channels[key]),
        colour: banded ? `line-${index}` : undefined,
      }));
      const band = banded && { min: pick(bands[key].min), median: pick(bands[key].median), max: pick(bands[key].max) };
      return card(
        `curve-${key}`,
        element("div", { className: "heading" }, element("h3", {}, title)),
        painted((parent) => {
          const drawing = curves(parent, {
            title,
            unit,
            zero,
            lines,
            band,
            xs: pick(seconds),
            axis: "elapsed",
            range: [0, seconds.at(-1)],
          });
          drawing.options.spanGaps = key === "memory_gb_per_s";
          drawing.options.plugins.legend.labels.filter = ({ text }) => !["highest", "lowest"].includes(text);
          const before = earlier?.curves.bands[key]?.median
            .map((y, index) => ({ x: earlier.curves.seconds[index], y }))
            .filter(({ y }) => y !== null);
          if (before) {
            drawing.data.datasets.push({
              label: "earlier median",
              data: before,
              borderColor: colour("ink"),
              borderWidth: 1.2,
              borderDash: [4, 3],
              pointRadius: 0,
            });
            drawing.options.plugins.legend.display = true;
          }
          drawing.update();
        }),
      );
    };
    const shown = channels.filter(
      ({ key, rare }) => bands[key] && (!rare || bands[key].max.some((value) => value > 0)),
    );
    const lacking = channels
      .filter(({ key, rare }) => !bands[key] && !rare)
      .map(({ title }) => title.replace(/^.(?=[a-z])/, (first) => first.toLowerCase()));
    return element(
      "section",
      { id: "curves" },
      heading("Through the burn", caption, lacking.length > 0 && `Not measured: ${listed(lacking)}.`),
      columns(shown.map(chart)),
    );
  };

  const cooling = (run) => {
    const placed = run.nodes.filter((node) => node.rack !== null && Number.isFinite(node.values.node_celsius));
    const slots = distinct(Object.keys(run.cooling?.slots ?? {}));
    if (run.nodes.length < 2 || (slots.length < 2 && placed.length < 2)) return null;
    const racks = distinct(placed.map((node) => node.rack));
    const positions = distinct(placed.map((node) => String(node.position ?? "?")));
    const at = grouped(placed, (node) => `${node.position ?? "?"} ${node.rack}`);
    const nodesAt = (row, column) => at.get(`${positions[column]} ${racks[row]}`) ?? [];
    const spread = (key) => span("muted", `, spread ${figure(run.cluster.values[key], "C")}`);
    return card(
      "cooling",
      heading("Cooling by place", "The GPUs' final temperature."),
      slots.length > 1 && [
        element("h3", {}, "By slot", spread("slot_spread_celsius")),
        colourMap(Object.values(run.cooling.slots), {
          title: "Temperature by slot",
          rows: ["median"],
          columns: slots,
          unit: "C",
          value: (_, column) => run.cooling.slots[slots[column]],
        }),
      ],
      placed.length > 1 && [
        element("h3", {}, "By rack, and position in it"),
        colourMap(
          placed.map((node) => node.values.node_celsius),
          {
            title: "Temperature by rack and position",
            rows: racks,
            columns: positions,
            unit: "C",
            height: 300,
            blank: "no node measured",
            value: (row, column) => Math.max(...nodesAt(row, column).map((node) => node.values.node_celsius)),
            describe: (row, column) =>
              nodesAt(row, column)
                .map((node) => node.name)
                .join(", "),
          },
        ),
      ],
    );
  };

  const network = (run) => {
    if (run.pairs.length === 0) return null;
    const kinds = [
      { key: "gb_per_s", title: "bus bandwidth", unit: "GB/s", lessIsWorse: true },
      { key: "latency_us", title: "latency", unit: "us" },
    ];
    const [kind, control] = chooser("pair-metric", kinds, (each) => each.title);
    const pairs = run.pairs.map((pair) => ({ nodes: pair.nodes, value: pair[kind.key] }));
    return card(
      "pairs",
      heading("Network, pair by pair", control),
      note("All-reduces in random pairs, run at once. A dark row and column is a node with a bad link."),
      pairMatrix(
        run.nodes.map((node) => node.name),
        pairs,
        kind,
      ),
    );
  };

  const drawScaling = (parent, steps) => {
    const canvas = element("canvas", { role: "img", ariaLabel: "Checkpoint throughput by the number of nodes" });
    parent.append(element("div", { className: "curves" }, canvas));
    const rates = steps.map((step) => step.gb_per_s);
    const perfect = steps.map((step) => (step.nodes * rates[0]) / steps[0].nodes);
    const ticks = { color: colour("muted"), font: { size: 11 } };
    // Beyond this, the perfect line would flatten what was measured.
    const ceiling = 2 * Math.max(...rates);
    new Chart(canvas, {
      data: {
        labels: steps.map((step) => number(step.nodes)),
        datasets: [
          {
            type: "line",
            label: "perfect scaling",
            data: perfect.map((rate) => (rate <= ceiling ? rate : null)),
            borderColor: ticks.color,
            borderDash: [4, 3],
            borderWidth: 1.2,
            pointRadius: 2,
          },
          { type: "bar", label: "measured", data: rates, backgroundColor: colour("accent"), maxBarThickness: 56 },
        ],
      },
      options: {
        animation: false,
        maintainAspectRatio: false,
        scales: {
          x: {
            ticks,
            grid: { display: false },
            title: { display: true, text: "nodes writing at once", color: ticks.color },
          },
          y: {
            grid: { color: colour("rule"), drawBorder: false },
            ticks: { ...ticks, maxTicksLimit: 6, callback: (value) => number(value, "GB/s") },
          },
        },
        plugins: { legend: { position: "right", labels: { ...ticks, boxWidth: 10, boxHeight: 2 } } },
      },
    });
  };

  const storage = (run) => {
    const steps = run.storage_scaling;
    if (steps.length === 0) return null;
    const worst = (key) => {
      const metric = run.metric.get(key);
      if (!metric?.spread) return span("muted", "not measured");
      const grade = grades.ofValue(metric, metric.spread.max) ?? "A";
      return span(grade === "A" ? "" : `badge ${grades.tone(grade)}`, figure(metric.spread.max, "ms"));
    };
    const operations = ["create", "stat", "rename", "remove"].map((name) => [
      name,
      ...[50, 95, 99].map((share) => worst(`${name}_p${share}_ms`)),
    ]);
    return card(
      "storage",
      heading(
        steps.length > 1 ? "Storage scaling" : "Storage",
        `A checkpoint from ${count(steps.at(-1).nodes, "node")}: ${figure(steps.at(-1).gb_per_s, "GB/s")}.`,
      ),
      steps.length > 1 && painted((parent) => drawScaling(parent, steps)),
      table(
        [run.nodes.length > 1 ? "Metadata, on the slowest node" : "Metadata", "Median", "p95", "p99"],
        operations,
        null,
      ),
    );
  };

  Sanity.chartSections = { burn, cooling, network, storage };
}
