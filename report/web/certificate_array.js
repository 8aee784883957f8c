// The report of an array: what failed first, in groups of tasks that ended alike.
{
  const { badge, element, number, table } = Sanity;
  const { banner, card, heading, masthead, note, small, span } = Sanity.layout;
  const { capital } = Sanity.words;
  const { array, name, headline, state, groups, notes } = Sanity.data;

  const outcomes = {
    "node-failure": ["Node failure", "fault"],
    hardware: ["Hardware fault", "fault"],
    "failed-checks": ["Failed checks", "fault"],
    "met-hardware": ["Met a fault", "warn"],
    program: ["Program error", "warn"],
    unknown: ["No cause found", "warn"],
    "no-verdict": ["Job failed", "warn"],
    preemption: ["Preempted", "warn"],
    "met-program": ["Met an error", "warn"],
    inconclusive: ["Inconclusive", "warn"],
    restarted: ["Restarted", "pass"],
  };

  const top = () => {
    const quiet = state === "passed" ? ["Passed", "pass"] : [capital(state), "muted"];
    const [word, tone] = outcomes[groups[0]?.outcome] ?? quiet;
    return banner(word, tone, [headline, groups[0]?.advice, ...notes.map((text) => span("muted", text))]);
  };

  const row = (group) => {
    const [word, tone] = outcomes[group.outcome];
    return [
      badge(word.toLowerCase(), tone),
      number(group.count),
      span("name", group.tasks),
      [group.count > 1 && span("muted", `Such as ${group.example}: `), capital(group.headline), small(group.advice)],
    ];
  };

  Sanity.page.show(() => [
    masthead(`Tasks of array ${array}`, name, "sanity-check"),
    top(),
    groups.length > 0 &&
      card(
        "tasks",
        heading("Tasks", "The gravest first."),
        table(["Outcome", "Count", "Tasks", "Verdict"], groups.map(row)),
        note(element("code", {}, `sanity-check report ${groups[0].example}`), " shows one task in full."),
      ),
  ]);
}
