// The dashboard's verdicts on failed jobs: that of the chosen job at the top, and a table of all in the range.
{
  const { badge, element, number, table, time } = Sanity;
  const mostShown = 50;
  // Of two verdicts on one try, the later cause here stands.
  const causes = {
    unknown: { word: "no cause found", lead: "no cause was found", tone: "warn" },
    preemption: { word: "preempted", lead: "the job was preempted", tone: "warn" },
    program: { word: "program", lead: "the program failed", tone: "warn" },
    hardware: { word: "hardware", lead: "the hardware failed", tone: "fault" },
    "node-failure": { word: "node failure", lead: "a node failed", tone: "fault" },
  };
  const rank = (row) => Object.keys(causes).indexOf(row.cause);
  const isHardware = (row) => causes[row.cause].tone === "fault";
  const tryOf = (row) => Number(row.restart) + 1;

  const oneForEachTry = (rows) => {
    const rising = rows.filter((row) => rank(row) >= 0).sort((a, b) => rank(a) - rank(b) || a.value - b.value);
    return [...new Map(rising.map((row) => [`${row.slurm_job} ${row.restart}`, row])).values()];
  };

  const showChosen = (row) => {
    const card = document.getElementById("job-verdict");
    card.hidden = !row;
    if (!row) return;
    const { lead, tone } = causes[row.cause];
    card.className = `card notice ${tone}`;
    card.replaceChildren(
      element(
        "strong",
        {},
        `Job ${row.slurm_job}, try ${tryOf(row)}: ${[lead, row.evidence].filter(Boolean).join(": ")}`,
      ),
      element("p", {}, row.advice, element("span", { className: "muted" }, ` · ${time(row.value)}`)),
    );
  };

  const showAll = (verdicts) => {
    const card = document.getElementById("failed-jobs");
    card.hidden = !verdicts.length;
    const rows = verdicts
      .sort((a, b) => isHardware(b) - isHardware(a) || b.value - a.value)
      .slice(0, mostShown)
      .map((row) => [
        time(row.value),
        badge(causes[row.cause].word, causes[row.cause].tone),
        Sanity.link(row.slurm_job, { job: row.slurm_job, nodes: "" }),
        tryOf(row),
        row.nodes && Sanity.link(row.nodes, { nodes: row.nodes, job: "" }),
        [row.evidence, element("div", { className: "muted" }, row.advice)],
      ]);
    const rest = verdicts.length - rows.length;
    card.replaceChildren(
      element(
        "div",
        { className: "heading" },
        element("h2", {}, "Failed jobs"),
        element(
          "span",
          { className: "muted" },
          `The hardware's first.${rest ? ` At least ${number(rest)} more are left out.` : ""}`,
        ),
      ),
      table(["Time", "Cause", "Job", "Try", "Nodes", "Evidence"], rows),
    );
  };

  Sanity.showJobVerdicts = (rows, ofOneJob) => {
    const verdicts = oneForEachTry(rows);
    showChosen(ofOneJob && verdicts.sort((a, b) => tryOf(b) - tryOf(a))[0]);
    showAll(verdicts);
  };
}
