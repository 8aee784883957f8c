// The report of a job's checks: its state, its tries, and the figures of one of them.
{
  const { badge, count, element, number, table } = Sanity;
  const { choices, choose, chooser, longTable } = Sanity.page;
  const { card, columns, heading, masthead, note, small, span } = Sanity.layout;
  const { capital, figure, hostlist, range } = Sanity.words;
  const { distinct, grouped, spreadOf } = Sanity.lists;
  const { colourMap, pairMatrix } = Sanity.maps;
  const { report, name, checks } = Sanity.data;
  const { endingOf, jobBanner } = Sanity.jobVerdict;

  const verdicts = ["skipped", "pass", "warn", "inconclusive", "slow", "fault"];
  const gravity = (finding) => verdicts.indexOf(finding.verdict);
  const worstOf = (findings) => verdicts[findings.reduce((most, finding) => Math.max(most, gravity(finding)), 0)];
  const troubles = (findings) =>
    findings.filter((finding) => gravity(finding) > 1).sort((a, b) => gravity(b) - gravity(a));
  const verdictBadge = (verdict) => badge(verdict === "skipped" ? "not measured" : verdict, verdict);
  const nodesOf = (attempt) =>
    distinct([...attempt.findings, ...attempt.measurements].map((each) => each.node).filter(Boolean));
  const causes = {
    hardware: "While it ran, it met a hardware fault.",
    application: "While it ran, it met an error of its own program.",
  };

  // Unless the verdict has said it.
  const causeOf = ({ cause, verdict }) =>
    cause !== { hardware: "hardware", "node-failure": "hardware", program: "application" }[verdict?.cause] &&
    causes[cause];

  const failure = ({ outcome, reason, verdict }) => {
    if (verdict && outcome !== "ran") return `The job was ${outcome}.`;
    if (verdict && !reason) return null;
    return `The checks failed, and the job ${outcome === "ran" ? "ran all the same" : `was ${outcome}`}.`;
  };

  const stateBanner = () => {
    const last = report.tries.at(-1);
    const worst = last && worstOf(last.findings);
    const nodes = last && count(nodesOf(last).length, "node");
    const passed = {
      skipped: ["Not measured", "muted", "None of the checks applied to this job's nodes."],
      warn: ["Passed", "warn", `The checks passed on ${nodes}, with warnings.`],
    }[worst] ?? ["Passed", "pass", `The checks passed on ${nodes}.`];
    const [word, tone, line] = {
      unchecked: ["Unchecked", "muted", "There is no record of a check for this job."],
      checking: ["Checking", "muted", "The checks have not ended."],
      inconclusive: ["Inconclusive", "warn", "The checks came to no verdict, so this is no pass."],
      failed: ["Failed", "fault", last && failure(last)],
      passed,
    }[report.state];
    const restarts = report.tries.slice(0, -1).filter((attempt) => attempt.outcome !== "ran").length;
    return jobBanner({ word, tone, line }, [
      last?.reason,
      restarts > 0 && `Before that, the checks restarted it ${restarts === 1 ? "once" : `${number(restarts)} times`}.`,
      last && causeOf(last),
      ...report.notes.map((text) => span("muted", text)),
    ]);
  };

  const outcomeBadge = (attempt) => {
    if (attempt.outcome !== "ran") return badge(attempt.outcome, "fault");
    if (attempt.reason) return badge("failed, and ran", "fault");
    const ending = endingOf(attempt);
    if (ending) return badge(ending.word.toLowerCase(), ending.tone);
    return attempt.finished ? verdictBadge(worstOf(attempt.findings)) : badge("not ended", "muted");
  };

  const tries = (shown) => {
    const row = (attempt) => [
      element(
        "button",
        {
          id: `try-${attempt.restart + 1}`,
          ariaPressed: String(attempt === shown),
          onclick: () => choose("try", attempt),
        },
        `Try ${attempt.restart + 1}`,
      ),
      outcomeBadge(attempt),
      span("name", hostlist(nodesOf(attempt))),
      [
        attempt.reason && element("strong", {}, attempt.reason),
        [attempt.verdict && capital(attempt.verdict.headline), causeOf(attempt), ...attempt.notes]
          .filter(Boolean)
          .map((text) => small(text)),
      ].flat(),
    ];
    return card(
      "tries",
      heading("Tries", report.tries.length > 1 && span("muted screen", "Choose one to see its figures below.")),
      table(["", "Outcome", "Nodes", "Reason"], report.tries.map(row)),
    );
  };

  const findingHeadings = ["Verdict", "Where", "Check", "When", "Finding"];
  const findingRow = (finding) => [
    verdictBadge(finding.verdict),
    span("name", [finding.node, finding.device].filter(Boolean).join(" ") || "no single node"),
    finding.check,
    span("muted", finding.when),
    [
      finding.summary,
      small(finding.suspects.length > 0 && `Suspects: ${hostlist(finding.suspects)}`),
      small(finding.reproduce && `To reproduce: ${finding.reproduce}`),
      small(finding.drill && `Planted by the drill ${finding.drill}`),
    ],
  ];

  const repeated = (attempt) =>
    attempt.postmortem_findings.map((finding) => ({ ...finding, when: `postmortem of try ${attempt.restart + 1}` }));

  const postmortem = (attempt) => {
    const all = repeated(attempt).sort((a, b) => gravity(b) - gravity(a));
    return (
      all.length > 0 &&
      card(
        "postmortem",
        heading(`Postmortem of try ${attempt.restart + 1}`, "The checks that were run again after the job had failed."),
        longTable("postmortem", findingHeadings, all, findingRow, { printed: 200 }),
      )
    );
  };

  const fixFirst = () => {
    const all = report.tries.flatMap((attempt) => [
      ...attempt.findings.map((finding) => ({ ...finding, when: `try ${attempt.restart + 1}` })),
      ...attempt.afterwards.map((finding) => ({ ...finding, when: `after try ${attempt.restart + 1}` })),
      ...repeated(attempt),
    ]);
    const found = troubles(all);
    return (
      found.length > 0 &&
      card(
        "fix-first",
        heading("Fix first", "The gravest first, of all tries."),
        longTable("fix-first", findingHeadings, found, findingRow, { printed: 200 }),
      )
    );
  };

  // In the order of the catalogue.
  const checksOf = (attempt) => {
    const findings = grouped(attempt.findings, (finding) => finding.check);
    return checks
      .filter((check) => findings.has(check.name))
      .map((check) => ({ ...check, findings: findings.get(check.name) }));
  };

  const checkTable = (attempt) => {
    const row = ({ name: check, description, unit, findings }) => {
      const spread = spreadOf(findings.map((finding) => finding.value));
      const tally = [...grouped(findings, (finding) => finding.verdict)].map(
        ([verdict, all]) => `${number(all.length)} ${verdict}`,
      );
      const worst = worstOf(findings);
      return [
        element("strong", {}, check),
        [verdictBadge(worst), small(findings.length > 1 && tally.join(", "))],
        spread && [figure(spread.median, unit), small(range(spread, unit))],
        [span("muted", capital(description)), element("div", {}, worst === "skipped" && capital(findings[0].summary))],
      ];
    };
    return card(
      "checks",
      heading(`Checks of try ${attempt.restart + 1}`, endingOf(attempt) && "Before the job ran."),
      table(["Check", "Verdict", "Median, and range", ""], checksOf(attempt).map(row)),
    );
  };

  const deviceMap = (attempt) => {
    const onDevices = (check) => check.findings.filter((finding) => finding.node && finding.device);
    const options = checksOf(attempt)
      .filter((check) => check.unit && onDevices(check).length > 0)
      .sort((a, b) => troubles(b.findings).length - troubles(a.findings).length);
    if (options.length === 0) return null;
    const [check, control] = chooser("map-check", options, (each) => each.name);
    const [rows, labels] = [nodesOf(attempt), distinct(onDevices(check).map((finding) => finding.device))];
    const byNode = grouped(onDevices(check), (finding) => finding.node);
    const at = (row, column) =>
      (byNode.get(rows[row]) ?? []).filter((finding) => column === undefined || finding.device === labels[column]);
    const marked = (row, column) => troubles(at(row, column))[0]?.verdict;
    return card(
      "device-map",
      heading("By device", control),
      colourMap(
        check.findings.map((finding) => finding.value),
        {
          title: `${check.name} on each device`,
          rows,
          columns: labels,
          unit: check.unit,
          lessIsWorse: true,
          value: (row, column) => at(row, column).find((finding) => finding.value !== null)?.value,
          verdict: marked,
          flag: marked,
          key: [
            ["fault", "slow or faulty"],
            ["warn", "in doubt"],
          ].filter(() => troubles(check.findings).length > 0),
          describe: (row, column) =>
            at(row, column)
              .map((finding) => finding.summary)
              .join("\n"),
        },
      ),
    );
  };

  const pairs = (attempt) => {
    const options = [
      ...grouped(
        attempt.measurements.filter((each) => each.links.length > 0),
        (each) => each.check,
      ),
    ];
    if (options.length === 0) return null;
    const [[, views], control] = chooser("pair-check", options, ([check]) => check);
    // Both ends report a pair.
    const links = views.flatMap((view) =>
      view.links.map((link) => ({ nodes: [view.node, link.peer].sort(), value: link.gb_per_s })),
    );
    const once = [
      ...grouped(
        links.sort((a, b) => a.value - b.value),
        (link) => link.nodes.join("\n"),
      ).values(),
    ].map(([slowest]) => slowest);
    return card(
      "pairs",
      heading("Pair by pair", control),
      pairMatrix(distinct(once.flatMap((link) => link.nodes)), once, {
        title: "bus bandwidth",
        unit: "GB/s",
        lessIsWorse: true,
      }),
    );
  };

  const figures = (attempt) => {
    const entries = attempt.measurements.flatMap(({ check, figures: own }) =>
      Object.entries(own).map(([key, value]) => ({ check, key, value })),
    );
    const row = (all) => {
      const spread = spreadOf(all.map((entry) => entry.value));
      const [{ check, key }] = all;
      const caveat = key === "kernel_running_percent" && "“GPU utilisation”, which only says that a kernel was running";
      return [
        check,
        [element("code", {}, key), small(caveat)],
        ...["min", "median", "max", "count"].map((part) => figure(spread?.[part])),
      ];
    };
    const groups = [...grouped(entries, (entry) => `${entry.check} ${entry.key}`).values()];
    return (
      groups.length > 0 &&
      card(
        "figures",
        heading(`Figures of try ${attempt.restart + 1}`, "As the checks measured them. The unit is part of the name."),
        longTable("figures", ["Check", "Figure", "Least", "Median", "Most", "Count"], groups, row, {
          few: 16,
          printed: 400,
          prose: 1,
        }),
      )
    );
  };

  const evidence = (attempt) => {
    if (attempt.findings.length === 0) return [note(`No figures of try ${attempt.restart + 1} were kept.`)];
    return [
      checkTable(attempt),
      columns([deviceMap(attempt), pairs(attempt)], nodesOf(attempt).length > 24),
      figures(attempt),
    ];
  };

  Sanity.page.show(() => {
    const shown = choices.get("try") ?? report.tries.at(-1);
    return [
      masthead(`Checks of job ${report.job}`, name, "sanity-check"),
      stateBanner(),
      ...(shown ? [tries(shown), fixFirst(), postmortem(shown), ...evidence(shown)] : []),
    ];
  });
}
