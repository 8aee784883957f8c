// The page of `sanity-check stats`: first what the checks saved and cost, then what failed, then the assumptions.
{
  const { count, data, element, number, table, tile } = Sanity;
  const { card, columns, heading, masthead, note, span } = Sanity.layout;
  const { amount, at, bare, cause, date, held, isShort, length, marked, percent, unitNames } = Sanity.statsWords;
  const { longTable } = Sanity.page;
  const isEmpty = () => data.first_record === data.until;
  const figure = (...parts) => element("div", { className: "figure" }, ...parts);
  const bullets = (lines) =>
    element(
      "ul",
      {},
      lines.map((line) => element("li", {}, line)),
    );

  const meter = (value, most, tone) =>
    element(
      "div",
      { className: `meter ${tone}` },
      element("i", { style: `width: ${most > 0 ? (100 * value) / most : 0}%` }),
    );

  const head = () => [
    masthead(
      "Reliability and lost time",
      `${date(data.since, data.until - data.since < 4 * 86400)} to ${date(data.until, true)}`,
      [count(data.nodes, "node"), data.gpus > 0 && count(data.gpus, "GPU")].filter(Boolean).join(", "),
    ),
    data.counts_drills && element("div", { className: "card notice warn" }, "Drills are counted as real failures."),
    !isEmpty() &&
      data.first_record > data.since &&
      note(`Nothing is on file from before ${date(data.first_record, true)}, so rates are for the time since.`),
  ];

  const balance = () => {
    const { checks, moved } = data;
    const [saved, cost] = [checks.saved[data.unit], checks.cost[data.unit]];
    const side = (id, tone, title, path, ...lines) =>
      element(
        "section",
        { id, className: `card ${tone}` },
        element("h2", {}, title),
        figure(held(path)),
        Number.isFinite(saved) && Number.isFinite(cost) && meter(at(path)[data.unit], Math.max(saved, cost), ""),
        lines,
      );
    const how = [
      moved.requeued > 0 && `${number(moved.requeued)} requeued`,
      moved.with_spare > 0 && `${number(moved.with_spare)} on a spare`,
      moved.stopped > 0 && `${number(moved.stopped)} more stopped`,
    ].filter(Boolean);
    const kept = `${count(moved.jobs, "job")} moved off a bad node before starting${how.length ? `: ${how.join(", ")}` : ""}.`;
    return element(
      "div",
      { id: "balance", className: "columns" },
      side(
        "saved",
        "pass",
        "The checks saved",
        "checks.saved",
        element("p", {}, kept),
        note("An estimate: each of them would otherwise have failed once."),
      ),
      side(
        "cost",
        "accent",
        "The checks cost",
        "checks.cost",
        element(
          "p",
          {},
          Number.isFinite(checks.cost_percent)
            ? [percent("checks.cost_percent"), " of the time that jobs had."]
            : "Its share of the jobs' time is not known.",
        ),
        Number.isFinite(cost) &&
          note("Of that, ", bare("checks.before_jobs"), " before jobs and ", bare("checks.after_jobs"), " after them."),
      ),
    );
  };

  const tiles = () => {
    const { failures, repair } = data;
    const rate = `on ${count(failures.nodes, "node")}, one in ${length(failures.hours_between)}`;
    return element(
      "div",
      { id: "totals", className: "tiles" },
      tile(
        "Effective training time",
        figure(percent("jobs.effective_percent")),
        data.jobs ? `of ${count(data.jobs.tries, "start")} of jobs` : "needs Slurm's accounting",
      ),
      tile("Hardware failures", number(failures.count), failures.count > 0 ? rate : "none in this period"),
      tile("Lost to hardware", figure(held("lost_to_hardware.total")), "out of service, and in jobs"),
      tile(
        "Time to repair",
        figure(marked("repair.median_hours", length(repair.median_hours))),
        repair.count > 0 ? `the median of ${count(repair.count, "repair")}` : "no repair in this period",
      ),
      tile(
        "Availability",
        figure(percent("out_of_service.availability_percent")),
        `${count(repair.open, "failed node")} out now`,
      ),
    );
  };

  const causes = () => {
    const { failures, moved, interrupted } = data;
    const drilled = moved.drills + interrupted.drills;
    const apart = [
      failures.drills > 0 && count(failures.drills, "drill"),
      drilled > 0 && `${count(drilled, "job")} that met a drill`,
      failures.would_be_drains > 0 &&
        `${count(failures.would_be_drains, "would-be drain")} where the checks only observe`,
      failures.not_ready > 0 && `${count(failures.not_ready, "node")} not ready for a job`,
    ].filter(Boolean);
    const row = (each) => [
      span("", cause(each), " ", each.cause !== "crash" && span("muted", `(${each.check})`)),
      number(each.failures),
      meter(each.failures, data.causes[0].failures, "fault"),
      number(each.nodes),
      marked("causes.node_hours_out", amount(each.node_hours_out)),
      span("muted", each.example),
    ];
    return card(
      "causes",
      heading("Failures by cause", failures.count > 0 && `${amount(failures.per_1000_node_days)} in 1,000 node-days`),
      ...(data.causes.length > 0
        ? longTable("causes", ["Cause", "Failures", "", "Nodes", "Node-hours out", "For example"], data.causes, row, {
            few: 10,
            printed: 30,
          })
        : [note("No hardware failed in this period.")]),
      apart.length > 0 && note(`Not counted: ${Sanity.words.listed(apart)}.`),
    );
  };

  const losses = () => {
    const units = data.gpus > 0 || data.unit === "gpu_hours" ? ["node_hours", "gpu_hours"] : ["node_hours"];
    const rows = [
      ["Out of service for failures", "out_of_service.hardware", true],
      [`Work lost in ${count(data.interrupted.tries, "interruption")} of jobs`, "lost_to_hardware.work", true],
      ["The checks", "checks.cost", true],
      ["Out of service, not ready", "out_of_service.not_ready"],
      ["Out of service for drills", "out_of_service.drills"],
      ["Taken out of service by others", "out_of_service.others"],
    ].filter(([, path, always]) => always || at(path).node_hours > 0);
    const most = Math.max(...rows.map(([, path]) => at(path).node_hours ?? 0));
    return card(
      "losses",
      heading("Where time was lost"),
      table(
        ["", "", ...units.map((unit) => Sanity.words.capital(unitNames[unit]))],
        rows.map(([label, path]) => [
          label,
          meter(at(path).node_hours ?? 0, most, "warn"),
          ...units.map((unit) => bare(path, unit)),
        ]),
        0,
      ),
      data.jobs && note("Jobs ran for ", bare("jobs.time"), ` ${unitNames[data.unit]}.`),
    );
  };

  const repairs = () => {
    const { repair } = data;
    const time = (name) => marked(`repair.${name}_hours`, length(repair[`${name}_hours`]));
    const facts = [
      ["Back in service", number(repair.count)],
      repair.by_remedy > 0 && ["of them after a reset or reboot", number(repair.by_remedy)],
      ["Median", time("median")],
      ["Mean", time("mean")],
      ["Nine in ten within", time("p90")],
      ["Longest", time("longest")],
      ["Still out", number(repair.open)],
      repair.unknown_end > 0 && ["With no end on file", number(repair.unknown_end)],
    ].filter(Boolean);
    return card(
      "repairs",
      heading("Time to repair", "from the drain to the return"),
      element(
        "dl",
        {},
        facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
      ),
    );
  };

  const jobSizes = () =>
    data.job_sizes.length > 0 &&
    card(
      "job-sizes",
      heading("Time between failures by job size", "how long a job runs before hardware ends it"),
      table(
        ["Nodes", "Starts", "Hours run", "Interruptions", "Time between failures", "Expected at the fleet's rate"],
        data.job_sizes.map((size) => [
          size.most_nodes === 1 ? "1" : `${number(size.least_nodes)} to ${number(size.most_nodes)}`,
          number(size.tries),
          amount(size.run_hours),
          number(size.interruptions),
          length(size.hours_between),
          marked("job_sizes.expected_hours_between", length(size.expected_hours_between)),
        ]),
        -1,
      ),
    );

  const stillOut = (row) => row.out_now && Sanity.badge("still out", "fault");

  const worstNodes = () =>
    data.worst_nodes.length > 0 &&
    card(
      "worst-nodes",
      heading("Worst nodes", "by failures, and then by time out of service"),
      ...longTable(
        "worst-nodes",
        ["Node", "Failures", "Node-hours out", "Latest failure", ""],
        data.worst_nodes,
        (node) => [
          span("name", node.node),
          number(node.failures),
          marked("worst_nodes.node_hours_out", amount(node.node_hours_out)),
          date(node.last_failure, isShort()),
          span("", node.last_cause, " ", stillOut(node)),
        ],
        { few: 10, printed: 25 },
      ),
    );

  const latestFailures = () =>
    data.failure_list.length > 0 &&
    card(
      "failures",
      heading("Latest failures"),
      ...longTable("failures", ["When", "Node", "Out for", "What failed"], data.failure_list, (failure) => [
        date(failure.time, true),
        span("name", failure.node),
        failure.hours_out > 0 ? marked("failure_list.hours_out", length(failure.hours_out)) : "–",
        span("", failure.summary, " ", failure.drill && Sanity.badge("drill", "warn"), " ", stillOut(failure)),
      ]),
    );

  const assumptions = () =>
    card(
      "assumptions",
      heading("Estimates", "a figure with ~ rests on these assumptions"),
      bullets([...new Set(Object.values(data.estimates).flatMap((text) => text.split(/(?<=\.) /)))]),
    );

  const missing = () => data.notes.length > 0 && card("missing", heading("What is missing"), bullets(data.notes));

  const nothing = () =>
    Sanity.layout.banner("No data", "muted", [
      "Nothing is on file for this period.",
      "No job, check or outage was found.",
    ]);

  Sanity.page.show(() =>
    isEmpty()
      ? [head(), nothing(), missing()]
      : [
          head(),
          balance(),
          tiles(),
          missing(),
          Sanity.statsTimeline(),
          causes(),
          columns([losses(), repairs()]),
          jobSizes(),
          worstNodes(),
          latestFailures(),
          assumptions(),
        ],
  );
}
