// The top of a certificate: the verdict, the four grades, and what to fix first.
{
  const { badge, count, element, grades, number } = Sanity;
  const { longTable } = Sanity.page;
  const { banner, card, heading, hosts, masthead, note, small, span } = Sanity.layout;
  const { capital, figure, hostlist, listed } = Sanity.words;
  const { grouped } = Sanity.lists;

  const rulings = {
    pass: ["Pass", "pass"],
    warn: ["Needs attention", "warn"],
    incomplete: ["Incomplete", "warn"],
    fail: ["Fail", "fault"],
  };
  const highlights = {
    compute: { tflops: "Sustained rate", memory_gb_per_s: "Memory", tensor_active_percent: "Tensor activity" },
    thermal: { final_celsius: "Final temperature", headroom_celsius: "Headroom", watts: "Power" },
    network: { allreduce_gb_per_s: "All-reduce", allreduce_latency_us: "Its latency", alltoall_gb_per_s: "All-to-all" },
    storage: {
      checkpoint_gb_per_s: "Checkpoint",
      checkpoint_read_gb_per_s: "Reading it back",
      create_p99_ms: "Create a file, p99",
    },
  };

  const duration = (seconds) => {
    if (seconds < 120) return number(Math.round(seconds), "s");
    return seconds < 7200 ? number(seconds / 60, "min") : number(seconds / 3600, "h");
  };

  const date = (seconds) =>
    new Date(seconds * 1000).toLocaleString("en-GB", {
      day: "numeric",
      month: "short",
      year: "numeric",
      hour: "2-digit",
      minute: "2-digit",
      timeZoneName: "short",
    });

  const head = (run) => {
    const models = grouped(run.devices, (device) => (device.kind === "cpu" ? "CPU" : (device.model ?? "GPU")));
    const machines = [
      count(run.nodes.length, "node"),
      ...[...models].map(([model, all]) => `${number(all.length)} × ${model}`),
    ];
    const burn = run.curves.seconds.length > 0 && `a burn of ${duration(run.curves.seconds.at(-1))}`;
    const when = [date(run.started), burn, run.job && `job ${run.job}`];
    return masthead("sanity-check certificate", machines.join(", "), when.filter(Boolean).join(" · "));
  };

  const nodesGraded = (run, grade) =>
    run.nodes.filter((node) => Object.values(node.grades).includes(grade)).map((node) => node.name);

  const headline = (run) => {
    const [unfit, poor] = [nodesGraded(run, "F"), nodesGraded(run, "C")];
    const some = (names, one, many) =>
      run.nodes.length === 1
        ? `This machine ${one}`
        : `${number(names.length)} of ${number(run.nodes.length)} nodes ${names.length === 1 ? one : many}`;
    const where = (grade) => listed(grades.dimensions.filter((dimension) => run.cluster.grades[dimension] === grade));
    const measured = grades.dimensions.filter((dimension) => run.nodes.every((node) => node.grades[dimension]));
    if (run.verdict === "fail") {
      const others = poor.filter((name) => !unfit.includes(name)).length;
      if (unfit.length === 0) return `The cluster fails in ${where("F")}, and no single node is to blame.`;
      return `${some(unfit, "is", "are")} unfit for jobs${others ? `, and ${number(others)} more ${others === 1 ? "needs" : "need"} attention` : ""}.`;
    }
    if (run.verdict === "warn") {
      return poor.length > 0
        ? `${some(poor, "needs", "need")} attention before a long run.`
        : `The cluster as a whole needs attention in ${where("C")}.`;
    }
    if (run.verdict !== "pass") return "Not everything could be tested, so this is no pass.";
    return `${run.nodes.length === 1 ? "This machine" : `All ${number(run.nodes.length)} nodes`} passed in ${listed(measured) || "what was measured"}.`;
  };

  const verdict = (run) => {
    const unmeasured = grades.dimensions.filter((dimension) => !run.cluster.grades[dimension]);
    const lost = run.nodes.filter((node) => node.lost).map((node) => node.name);
    const [first] = run.fix_first;
    const subject = first && (first.node ? [first.node, first.device].filter(Boolean).join(" ") : "the cluster");
    return banner(...rulings[run.verdict], [
      headline(run),
      first && `${run.verdict === "pass" ? "Keep an eye on" : "Begin with"} ${subject}: ${first.summary}.`,
      unmeasured.length > 0 &&
        `${capital(listed(unmeasured))} ${unmeasured.length === 1 ? "was" : "were"} not measured.`,
      ...grades.dimensions
        .filter((dimension) => !unmeasured.includes(dimension))
        .map((dimension) => {
          const without = run.nodes.filter((node) => !node.grades[dimension]).length;
          return without > 0 && `${capital(dimension)} was not measured on ${count(without, "node")}.`;
        }),
      run.unfinished && `The run did not finish: ${run.unfinished}.`,
      lost.length > 0 && `Lost, or out of service: ${hostlist(lost)}.`,
      run.drills.length > 0 && `Faults were planted on purpose, by the drills ${listed(run.drills)}.`,
      run.drained.length > 0 && `Drained: ${hostlist(run.drained)}.`,
    ]);
  };

  const tally = (run, dimension) => {
    const groups = [...grouped(run.nodes, (node) => node.grades[dimension])].sort(
      ([a], [b]) => grades.gravity(a) - grades.gravity(b),
    );
    return element(
      "div",
      {},
      element(
        "div",
        { className: "shares" },
        groups.map(([grade, nodes]) => element("i", { className: grades.tone(grade), style: `flex: ${nodes.length}` })),
      ),
      span(
        "muted",
        `Nodes: ${groups.map(([grade, nodes]) => `${number(nodes.length)} ${grade ?? "not measured"}`).join(", ")}`,
      ),
    );
  };

  const gradeCard = (run, dimension) => {
    const grade = run.cluster.grades[dimension];
    const gaps = run.not_measured.filter((gap) => gap.dimension === dimension);
    const lacking = gaps.filter((gap) => gap.metric).length;
    const own = run.metrics.filter((metric) => metric.dimension === dimension);
    const figures = Object.entries(highlights[dimension]).flatMap(([key, label]) => {
      const metric = run.metric.get(key);
      return [
        element("dt", {}, label),
        element("dd", { className: metric?.spread ? "" : "muted" }, figure(metric?.spread?.median, metric?.unit)),
      ];
    });
    // One bad node gives the cluster its grade, and the word must not seem to be about all.
    const alike = run.nodes.filter((node) => node.grades[dimension] === grade).length;
    const where = grade && alike > 0 && alike < run.nodes.length ? `${count(alike, "node")} ` : "";
    return card(
      `grade-${dimension}`,
      element(
        "header",
        {},
        span(`letter ${grades.tone(grade)}`, grade ?? "–"),
        element(
          "div",
          {},
          element("h2", {}, capital(dimension)),
          span(grades.tone(grade), where, grades.words[grade] ?? "not measured"),
        ),
      ),
      grade
        ? [
            run.nodes.length > 1 && tally(run, dimension),
            element("dl", {}, figures),
            element(
              "footer",
              { className: "muted" },
              lacking > 0 &&
                element("a", { href: "#not-measured" }, `${lacking} of ${own.length} metrics not measured`),
            ),
          ]
        : gaps
            .filter((gap) => !gap.metric)
            .slice(0, 1)
            .map((gap) => note(`${capital(gap.reason)}.`)),
    );
  };

  const gradeCards = (run) =>
    element(
      "section",
      {},
      element(
        "div",
        { id: "grades", className: "columns" },
        grades.dimensions.map((dimension) => gradeCard(run, dimension)),
      ),
      note(
        `${Object.entries(grades.words)
          .map((entry) => entry.join(" is "))
          .join(", ")}.`,
        run.devices.length > 1 && " A whole has the grade of its worst part, and the figures are medians.",
      ),
    );

  const fixFirst = (run) => {
    if (run.fix_first.length === 0)
      return run.verdict === "pass" && card("fix-first", heading("Fix first", "Nothing to fix in what was measured."));
    const row = (defect, index) => {
      const metric = run.metric.get(defect.metric);
      return [
        span("muted", index + 1),
        defect.grade ? grades.badge(defect.grade, `${defect.dimension} `) : badge("lost", "warn"),
        defect.node
          ? [
              run.nodeLink(defect.node),
              defect.device && ` ${defect.device}`,
              small(span("name", run.placeOf(run.nodeNamed.get(defect.node)))),
            ]
          : "the cluster",
        [
          element("strong", {}, capital(defect.summary)),
          metric && span("muted", ` (${grades.limitInWords(metric, defect.grade)})`),
          element("div", {}, defect.advice),
        ],
      ];
    };
    const unfit = nodesGraded(run, "F");
    return card(
      "fix-first",
      heading("Fix first", "The gravest first."),
      longTable("fix-first", ["", "Grade", "Where", "What is wrong, and what to do"], run.fix_first, row, {
        few: 6,
        printed: 200,
      }),
      run.nodes.length > 1 && [
        hosts("Unfit for jobs", unfit),
        hosts(
          "In need of attention",
          nodesGraded(run, "C").filter((name) => !unfit.includes(name)),
        ),
      ],
    );
  };

  Sanity.verdictSections = { date, duration, head, verdict, fixFirst, gradeCards };
}
