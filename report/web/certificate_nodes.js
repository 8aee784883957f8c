// A certificate node by node: the heat maps, the table of grades, and one node's own figures.
{
  const { element, grades, table } = Sanity;
  const { choices, choose, chooser, longTable } = Sanity.page;
  const { card, columns, heading, note, small, span } = Sanity.layout;
  const { capital, figure } = Sanity.words;
  const { distinct, grouped } = Sanity.lists;
  const { colourMap } = Sanity.maps;
  const moreIsBetter = [
    "tflops",
    "memory_gb_per_s",
    "sm_active_percent",
    "tensor_active_percent",
    "kernel_running_percent",
    "watts",
    "power_percent",
    "sm_mhz",
    "seconds_to_throttle",
  ];
  const marked = (grade) => ["B", "C", "F"].includes(grade) && grades.tone(grade);

  const deviceMap = (run, dimension) => {
    const measured = run.metrics.filter(
      (metric) => metric.dimension === dimension && metric.scope === "device" && metric.spread,
    );
    if (measured.length === 0) return null;
    const [metric, control] = chooser(`${dimension}-metric`, measured, (each) => each.label);
    const labels = distinct(run.devices.map((device) => device.label));
    const cells = run.nodes.map((node) => labels.map((label) => node.devices.find((device) => device.label === label)));
    const defects = grouped(
      run.fix_first.filter((defect) => defect.dimension === dimension),
      (defect) => defect.node,
    );
    const seen = distinct(run.nodes.map((node) => node.grades[dimension]).filter(marked));
    return card(
      `${dimension}-map`,
      heading(`${capital(dimension)}, by ${run.noun}`, control),
      colourMap(
        run.devices.map((device) => device.values[metric.key]),
        {
          title: `${metric.label} of each ${run.noun}`,
          rows: run.nodes.map((node) => node.name),
          columns: labels,
          unit: metric.unit,
          lessIsWorse: metric.less_is_worse || moreIsBetter.includes(metric.key),
          height: Math.max(300, run.devices.length / 30),
          value: (row, column) => cells[row][column]?.values[metric.key],
          verdict: (row, column) => marked(cells[row][column]?.grades[dimension]),
          flag: (row) => marked(run.nodes[row].grades[dimension]),
          key: seen.map((grade) => [grades.tone(grade), `graded ${grade}`]),
          describe: (row) =>
            (defects.get(run.nodes[row].name) ?? [])
              .map((defect) => `${defect.grade}, ${defect.device ?? "the node"}: ${defect.summary}`)
              .join("\n"),
          onRow: (row) => run.openNode(run.nodes[row].name),
        },
      ),
    );
  };

  const maps = (run) =>
    run.devices.length > 1 && columns([deviceMap(run, "compute"), deviceMap(run, "thermal")], run.nodes.length > 24);

  const nodeTable = (run) => {
    if (run.nodes.length < 2) return null;
    const weight = (node) => Object.values(node.grades).reduce((sum, grade) => sum + 5 ** grades.gravity(grade), 0);
    const sought = choices.get("sought") ?? "";
    const matches = (node) => `${node.name} ${run.placeOf(node)}`.toLowerCase().includes(sought.trim().toLowerCase());
    const nodes = run.nodes.filter(matches).sort((a, b) => weight(b) - weight(a));
    const search = element("input", {
      id: "sought",
      className: "last",
      value: sought,
      placeholder: "Find a node or a rack",
      ariaLabel: "Find a node or a rack",
      onchange: () => setTimeout(() => choose("sought", search.value)),
    });
    const defects = grouped(run.fix_first, (defect) => defect.node);
    const worstOf = ([defect] = []) => defect && [defect.device, defect.summary].filter(Boolean).join(": ");
    const row = (node) => [
      run.nodeLink(node.name),
      ...grades.dimensions.map((dimension) => grades.badge(node.grades[dimension])),
      worstOf(defects.get(node.name)),
      span("muted", run.placeOf(node)),
    ];
    return card(
      "nodes",
      heading(
        "Grades by node",
        sought ? `Those that match “${sought}”.` : "The worst first.",
        span("muted screen", "Click a node for its figures and curves."),
        run.nodes.length > 8 && search,
      ),
      nodes.length > 0
        ? longTable("nodes", ["Node", ...grades.dimensions.map(capital), "Gravest finding", ""], nodes, row, {
            printed: 64,
            prose: 5,
          })
        : note("None."),
    );
  };

  const oneNode = (run) => {
    const node = run.nodeNamed.get(choices.get("node"));
    if (!node) return null;
    const cell = (metric, subject) => {
      const value = subject.values[metric.key];
      if (!Number.isFinite(value))
        return span(
          "muted",
          metric.key === "seconds_to_throttle" && "throttled_percent" in subject.values ? "never" : "not measured",
        );
      const tone = marked(grades.ofValue(metric, value));
      return span(tone ? `badge ${tone}` : "", figure(value, metric.unit));
    };
    const rows = (scope, subjects) =>
      run.metrics
        .filter((metric) => metric.scope === scope && metric.spread)
        .map((metric) => [
          capital(metric.label),
          ...subjects.map((subject) => cell(metric, subject)),
          span("muted", figure(metric.spread.median, metric.unit)),
        ]);
    const identity = (device) => [
      device.label,
      [device.model, small([device.bus_id, device.uuid].filter(Boolean).join(" · "))],
    ];
    return card(
      "node",
      heading(
        node.name,
        ...grades.dimensions.map((dimension) => grades.badge(node.grades[dimension], `${dimension} `)),
        run.placeOf(node),
        element("button", { className: "last screen", onclick: () => choose("node", null) }, "Close"),
      ),
      node.lost && element("p", { className: "warn" }, node.lost),
      node.devices.length > 0 &&
        table(["", ...node.devices.map((device) => device.label), "Median of all"], rows("device", node.devices), 0),
      element(
        "div",
        { className: "columns" },
        table(["", "This node", "Median of all"], rows("node", [node]), 0),
        table(["Device", ""], node.devices.map(identity)),
      ),
    );
  };

  Sanity.nodeSections = { maps, nodeTable, oneNode };
}
