// A certificate's JSON, arranged for the sections that show it.
{
  const { badge, element } = Sanity;
  const { choose } = Sanity.page;
  const { span } = Sanity.layout;
  const { spreadOf } = Sanity.lists;
  const tones = { A: "pass", B: "fair", C: "warn", F: "fault" };

  const tone = (grade) => tones[grade] ?? "muted";
  // What was not measured needs a look sooner than a B, and later than a C.
  const gravity = (grade) => ({ A: 0, B: 1, C: 3, F: 4 })[grade] ?? 2;
  const limitsOf = (metric) => Object.entries(metric.limits).filter(([, limit]) => limit !== null);
  const limitInWords = (metric, grade, unit = metric.unit) =>
    metric.limits[grade] < 0
      ? `${grade} if ever`
      : `${grade} ${metric.less_is_worse ? "below" : "above"} ${Sanity.number(metric.limits[grade], unit)}`;

  Sanity.grades = {
    dimensions: ["compute", "thermal", "network", "storage"],
    words: { A: "healthy", B: "worth watching", C: "in need of attention", F: "unfit for jobs" },
    tone,
    gravity,
    badge: (grade, before = "") => badge(before + (grade ?? "not measured"), tone(grade)),

    // Undefined for a metric that only informs.
    ofValue(metric, value) {
      const beyond = limitsOf(metric).filter(([, limit]) => (metric.less_is_worse ? value < limit : value > limit));
      return limitsOf(metric).length > 0 ? (beyond.at(-1)?.[0] ?? "A") : undefined;
    },

    limitInWords,
    limitsInWords: (metric) =>
      limitsOf(metric)
        .map(([grade]) => limitInWords(metric, grade, ""))
        .join(", "),
  };

  Sanity.readCertificate = (json) => {
    const devices = json.nodes.flatMap((node) => node.devices);
    const subjects = { device: devices, node: json.nodes, cluster: [json.cluster] };
    const metrics = json.metrics.map((metric) => ({
      ...metric,
      subjects: subjects[metric.scope].length,
      spread: spreadOf(subjects[metric.scope].map((subject) => subject.values[metric.key])),
    }));
    const nodeNamed = new Map(json.nodes.map((node) => [node.name, node]));
    const openNode = (name) => {
      choose("node", name);
      document.getElementById("node")?.scrollIntoView();
    };
    return {
      ...json,
      devices,
      metrics,
      metric: new Map(metrics.map((metric) => [metric.key, metric])),
      noun: devices.length > 0 && devices.every((device) => device.kind === "cpu") ? "CPU device" : "GPU",
      nodeNamed,
      openNode,
      nodeLink: (name) =>
        nodeNamed.has(name)
          ? element("button", { className: "name", onclick: () => openNode(name) }, name)
          : span("name", name),
      placeOf: (node) =>
        [
          ["rack", node?.rack],
          ["position", node?.position],
          ["switch", node?.switch],
        ]
          .filter(([, value]) => (value ?? null) !== null)
          .map((part) => part.join(" "))
          .join(", "),
    };
  };
}
