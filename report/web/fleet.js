// The dashboard's view of the nodes at one moment: tiles, the map, and the tables.
{
  const { badge, count, element, gauge, number, table, tile, time } = Sanity;
  const fill = (id, ...children) => document.getElementById(id).replaceChildren(...children);
  const nothing = (text) => element("p", { className: "muted" }, text);
  const nodeLink = (node) => Sanity.link(node, { nodes: node, job: "" });
  const jobLink = (job) => Sanity.link(job, { job, nodes: "" });
  // A gate only accuses, and its failure would count twice.
  const isFailure = (run) => (run.verdict === "slow" || run.verdict === "fault") && run.stage !== "gate";
  const slowdowns = { sw_thermal: "heat", hw_thermal: "heat, in hardware", power_brake: "the power brake" };

  const exports = (view, source) => view.sources.some((row) => row.source === source);
  const knowsRuns = (view) => exports(view, "checks") || view.failed_runs.length + view.passed_runs.length > 0;

  const silentNodes = (view) => {
    const reporting = new Set(view.reporting.map((row) => row.node));
    return view.nodes.filter((node) => !reporting.has(node));
  };

  // The diagnosis has these too, but for many nodes it waits for a click.
  const watchPatterns = (view) => {
    const shown = new Set(view.nodes);
    return view.watched
      .flatMap(({ job, troubles }) => troubles.map((trouble) => ({ ...trouble, job })))
      .filter(({ pattern, nodes }) => pattern === "stalled-job" || nodes.some((node) => shown.has(node)));
  };

  // The gravest first. `what` is the badge's word.
  const troubles = (view) => {
    const drained = new Set(view.drains.map((row) => row.node));
    const states = new Map(view.states.map((row) => [row.node, row.state]));
    const { patterns } = view;
    const present = watchPatterns(view);
    const diagnosed = patterns
      .filter((found) => !present.some(({ job, title }) => job === found.job && title === found.title))
      .map((found) => ({ ...found, nodes: [...new Set([found.evidence.node, ...Object.keys(found.gpus)])] }));
    const diagnosedHot = new Set(
      patterns.filter((found) => found.pattern === "thermal-throttling").flatMap((found) => Object.keys(found.gpus)),
    );
    const event = (row) => {
      const place = row.gpu ? `gpu${row.gpu}` : (row.address ?? "the node");
      return `${count(row.value, "message")} about ${place} in the kernel's log`;
    };
    return [
      ...view.drains
        .sort((a, b) => b.value - a.value)
        .map((row) => ({
          node: row.node,
          what: states.get(row.node) ?? "drained",
          verdict: "fault",
          text: row.reason,
          since: row.value,
        })),
      ...view.lost.map((row) => ({
        node: row.node,
        what: "GPU lost",
        verdict: "fault",
        text: `gpu${row.gpu} does not answer`,
      })),
      ...view.events
        .filter((row) => row.verdict === "drain")
        .map((row) => ({ node: row.node, what: row.code, verdict: "fault", text: event(row) })),
      ...view.failures.map((row) => ({
        node: row.node,
        what: `no ${row.source} data`,
        verdict: "warn",
        text: row.error,
      })),
      ...view.slowed
        .filter((row) => !(row.reason.endsWith("thermal") && diagnosedHot.has(row.node)))
        .map((row) => ({
          node: row.node,
          what: "slowed",
          verdict: "warn",
          text: `gpu${row.gpu} is slowed by ${slowdowns[row.reason]}`,
        })),
      ...[...present, ...diagnosed].map((found) => ({
        node: found.nodes[0],
        nodes: found.nodes,
        what: found.title.toLowerCase().replace("gpu", "GPU"),
        verdict: "warn",
        text: [found.where, found.job && `job ${found.job}`].filter(Boolean).join(", "),
      })),
      ...silentNodes(view)
        .filter((node) => !drained.has(node))
        .map((node) => ({
          node,
          what: "silent",
          verdict: "warn",
          text: "Prometheus gets no metrics from it",
        })),
      ...view.events
        .filter((row) => row.verdict === "warn")
        .map((row) => ({ node: row.node, what: row.code, verdict: "warn", text: event(row) })),
    ];
  };

  const showTiles = (view) => {
    const silent = silentNodes(view).length;
    const gpus = view.gpus.reduce((sum, row) => sum + row.value, 0);
    const ours = view.drains.filter((row) => row.by === "sanity-check").length;
    const failed = view.failed_runs.filter(isFailure).length;
    const dial = (label, rows) => tile(label, gauge(rows[0]?.value));
    // What nobody measured must not read as zero.
    const figure = (known, label, ...rest) => (known ? tile(label, ...rest) : tile(label, "–", "no data"));
    fill(
      "tiles",
      tile("Nodes", number(view.nodes.length), silent ? `${number(silent)} silent` : "all reporting"),
      figure(
        view.states.length,
        "Out of service",
        number(view.drains.length),
        `${number(ours)} by the checks`,
        view.drains.length ? "fault" : "",
      ),
      figure(
        gpus || (exports(view, "gpu") && !view.failures.length),
        "GPUs",
        number(gpus),
        view.lost.length ? `${number(view.lost.length)} lost` : "on these nodes",
      ),
      figure(
        knowsRuns(view),
        "Failed checks",
        number(failed) + (failed >= 200 ? "+" : ""),
        "in this range",
        failed ? "fault" : "",
      ),
      dial("CPU busy", view.cpu),
      dial("CPU waiting for I/O", view.iowait),
      dial("Host memory", view.host_memory),
    );
  };

  const showTroubles = (view) => {
    const shown = 300;
    const all = troubles(view);
    const rows = all
      .slice(0, shown)
      .map(({ node, what, verdict, text, since }) => [
        node && nodeLink(node),
        badge(what, verdict),
        [text, since && element("span", { className: "muted" }, ` · since ${time(since)}`)],
      ]);
    const parts = [rows.length ? table(["Node", "State", "Reason"], rows) : nothing("Nothing.")];
    if (all.length > shown) parts.push(nothing(`And ${number(all.length - shown)} more.`));
    if (!view.states.length)
      parts.push(nothing("Drains are unknown: there are no metrics of sanity-check monitor --collect fleet."));
    fill("attention", ...parts);
  };

  const showRunsAndJobs = (view) => {
    const latest = (runs) => runs.sort((a, b) => b.value - a.value);
    const runs = [...latest(view.failed_runs), ...latest(view.passed_runs)].map((run) => [
      time(run.value),
      badge(run.verdict),
      jobLink(run.slurm_job),
      run.stage,
      run.node && nodeLink(run.node),
    ]);
    fill(
      "runs",
      runs.length
        ? table(["Start", "Verdict", "Job", "Stage", "Node"], runs)
        : nothing(knowsRuns(view) ? "None in this range." : "No data."),
    );
    const jobs = view.jobs
      .sort((a, b) => b.value - a.value)
      .map((job) => [jobLink(job.slurm_job), number(job.value), job.user]);
    fill(
      "jobs",
      jobs.length
        ? table(["Job", "Nodes", "User"], jobs)
        : nothing(exports(view, "jobs") ? "None at the end of this range." : "No data."),
    );
  };

  Sanity.fleet = {
    showTroubles,

    show(view) {
      showTiles(view);
      showTroubles(view);
      showRunsAndJobs(view);
    },

    // `values` is by node, and then by GPU, or under "" for the node itself.
    showMap(view, chart, values) {
      const known = Object.values(values).flatMap(Object.values).filter(Number.isFinite);
      const gpus = chart.by_gpu ? view.gpus.reduce((most, row) => Math.max(most, row.value), 1) : 1;
      const extreme = (pick) => (known.length ? known.reduce((a, b) => pick(a, b)) : 0);
      const trouble = new Map(
        troubles(view)
          .reverse()
          .flatMap((each) => (each.nodes ?? [each.node]).map((node) => [node, each])),
      );
      const lost = new Set(view.lost.map((row) => `${row.node} ${row.gpu}`));
      const troubleOf = (row) => trouble.get(view.nodes[row]);
      Sanity.heatMap(document.getElementById("map"), {
        title: `${chart.title} of each node`,
        rows: view.nodes,
        columns: Array.from({ length: gpus }, (_, gpu) => (chart.by_gpu ? `gpu${gpu}` : chart.title)),
        value: (row, column) => values[view.nodes[row]]?.[chart.by_gpu ? column : ""],
        range: { "%": [0, 100], C: [30, 90] }[chart.unit] ?? [extreme(Math.min), extreme(Math.max)],
        unit: chart.unit,
        ramp: chart.unit === "C" ? "heat" : "amount",
        height: view.nodes.length > 100 ? 520 : 280,
        flag: (row) => troubleOf(row)?.verdict,
        verdict: (row, column) => chart.by_gpu && lost.has(`${view.nodes[row]} ${column}`) && "fault",
        key: [
          ["fault", "drained or faulty"],
          ["warn", "needs a look"],
        ],
        describe: (row) => troubleOf(row) && `${troubleOf(row).what}: ${troubleOf(row).text}`,
        onRow: (row) => Sanity.go({ nodes: view.nodes[row], job: "" }),
      });
    },
  };
}
