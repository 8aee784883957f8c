// The dashboard's choices, which live in the address, and the loading of what they select.
{
  const { count, element, time } = Sanity;
  const byId = (id) => document.getElementById(id);
  const form = byId("choice");
  const refreshSeconds = 30;
  // Beyond so many nodes, a diagnosis and a refresh cost Prometheus enough to wait for a click.
  const manyNodes = 128;
  let loading = new AbortController();
  let refresh;
  let redrawMap;
  // Kept through a refresh, until the new diagnosis is in.
  let patterns = [];

  const chosen = () => Object.fromEntries(new URLSearchParams(location.search));
  const queryOf = (choice) => `?${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`;

  Sanity.go = (changes) => {
    history.pushState(null, "", queryOf({ ...chosen(), ...changes }));
    showChoice();
  };

  Sanity.link = (text, changes) =>
    element(
      "a",
      {
        href: queryOf({ ...chosen(), ...changes }),
        onclick(event) {
          if (event.ctrlKey || event.metaKey) return;
          event.preventDefault();
          Sanity.go(changes);
          scrollTo(0, 0);
        },
      },
      text,
    );

  const ask = async (what, choice, signal) => {
    const response = await fetch(`api/${what}${queryOf(choice)}`, { signal }).catch(() => {
      throw new Error("sanity-check dashboard does not answer. Is it still running?");
    });
    const answer = await response.json().catch(() => ({ error: `The request failed with status ${response.status}.` }));
    signal.throwIfAborted();
    if (answer.error) throw new Error(answer.error);
    return answer;
  };

  const notify = (text, verdict) => {
    Object.assign(byId("notice"), { hidden: !text, textContent: text, className: `card notice ${verdict}` });
  };

  const localInput = (seconds) =>
    new Date((seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) * 1000).toISOString().slice(0, 19);

  const pressRange = (range) => {
    for (const button of byId("ranges").children) button.ariaPressed = button.value === range;
    byId("custom").hidden = range !== "custom";
  };

  const loadMap = async (view, scope, signal) => {
    const select = byId("colouring");
    const offered = view.charts.filter((chart) => !chart.of_job && (view.gpus.length || !chart.by_gpu));
    const chart = offered.find((each) => each.name === (chosen().map ?? "temperature")) ?? offered[0];
    select.replaceChildren(...offered.map((each) => new Option(each.title, each.name, false, each === chart)));
    select.onchange = () => {
      history.replaceState(null, "", queryOf({ ...chosen(), map: select.value }));
      loadMap(view, scope, signal).catch((error) => signal.aborted || notify(error.message, "fault"));
    };
    const values = await ask("snapshot", { ...scope, name: chart.name }, signal);
    redrawMap = () => Sanity.fleet.showMap(view, chart, values);
    redrawMap();
  };

  const showKey = (drawn, { band, members }, member) => {
    const entry = ({ label, borderColor, borderDash }) =>
      element(
        "span",
        {},
        element("i", { style: `border-top: 2px ${borderDash.length ? "dotted" : "solid"} ${borderColor}` }),
        label,
      );
    const entries = band
      ? [`The line is the mean of ${count(members, member)}; the band runs from the lowest to the highest.`]
      : drawn.data.datasets.map(entry);
    byId("key").replaceChildren(...entries);
  };

  const loadCharts = async (view, scope, signal) => {
    const marks = [...view.passed_runs, ...view.failed_runs].map((run) => ({
      at: run.value,
      verdict: run.verdict,
      text: `${run.verdict}: ${run.stage} of job ${run.slurm_job}${run.node ? ` on ${run.node}` : ""}`,
    }));
    const onRange = (from, to) => Sanity.go({ last: "", from: Math.floor(from), to: Math.ceil(to) });
    const load = async (chart) => {
      const data = await ask("chart", { ...scope, name: chart.name }, signal);
      const card = byId(`chart-${chart.name}`);
      card.hidden = !data.band && !data.lines.length;
      if (card.hidden) return;
      // The lines of the GPUs are the same in every chart, and share one key.
      const byGpu = chart.by_gpu && !data.tally;
      const legend = !byGpu && !data.band && !chart.of_job;
      const drawn = Sanity.curves(card.lastChild, {
        ...chart,
        ...data,
        range: [view.from, view.to],
        marks,
        onRange,
        legend,
      });
      if (byGpu || (data.band && !view.gpus.length)) showKey(drawn, data, chart.by_gpu ? "GPU" : "node");
    };
    for (const chart of view.charts.filter((each) => !byId(`chart-${each.name}`))) {
      byId("charts").append(
        element(
          "div",
          { className: chart.of_job ? "card of-job" : "card", id: `chart-${chart.name}`, hidden: true },
          element(
            "div",
            { className: "heading" },
            element("h3", {}, chart.title),
            element("span", { className: "muted" }, chart.note),
          ),
          element("div"),
        ),
      );
    }
    // Three at a time, from the top, so that the first charts do not wait for the last.
    const queue = [...view.charts];
    await Promise.all(
      [0, 1, 2].map(async () => {
        while (queue.length) await load(queue.shift());
      }),
    );
    // Most jobs are not watched, and lack nothing by that.
    const lacking = view.charts
      .filter((chart) => !chart.of_job && byId(`chart-${chart.name}`).hidden)
      .map((chart) => chart.title);
    byId("lacking").textContent = lacking.length ? `No data for: ${lacking.join(", ")}.` : "";
  };

  const loadDiagnosis = async (view, scope, signal) => {
    const run = async () => {
      try {
        const diagnosis = await ask("diagnosis", scope, signal);
        Sanity.showDiagnosis(diagnosis);
        patterns = diagnosis.patterns;
      } catch (error) {
        if (signal.aborted) return;
        Sanity.showDiagnosis(null, error.message);
        patterns = [];
      }
      view.patterns = patterns;
      Sanity.fleet.showTroubles(view);
      redrawMap?.();
    };
    if (view.nodes.length <= manyNodes) return run();
    const onclick = () => {
      Sanity.showDiagnosis(null, "Reading every GPU's metrics…");
      run();
    };
    Sanity.showDiagnosis(
      null,
      element("button", { onclick }, `Diagnose all ${count(view.nodes.length, "node")}`),
      " or choose nodes or a job.",
    );
  };

  const lackOfData = (view, choice) => {
    const when = `from ${time(view.from)} to ${time(view.to)}`;
    if (!view.clusters.length) {
      return `Prometheus at ${view.prometheus} has no data of sanity-check ${when}. Does it scrape the nodes' sanity-check monitor?`;
    }
    const subject = [choice.job && `job ${choice.job}`, choice.nodes, view.cluster && `cluster ${view.cluster}`];
    return `There is no data for ${subject.filter(Boolean).join(" on ")} ${when}.`;
  };

  const showView = async (choice, signal) => {
    const view = await ask("overview", choice, signal);
    byId("clusters").hidden = !view.clusters.some(Boolean);
    form.cluster.replaceChildren(
      ...view.clusters.map((name) => new Option(name || "(no label)", name, false, name === view.cluster)),
    );
    if (byId("custom").hidden || !form.from.value)
      [form.from.value, form.to.value] = [view.from, view.to].map(localInput);
    byId("view").hidden = !view.nodes.length;
    notify(view.nodes.length ? "" : lackOfData(view, choice), "warn");
    if (!view.nodes.length) return view;
    view.patterns = patterns;
    // The job's first node reports these stages for all its nodes.
    for (const run of view.failed_runs) if (!run.blamed && ["gate", "confirm"].includes(run.stage)) run.node = null;
    Sanity.fleet.show(view);
    Sanity.showJobVerdicts(view.verdicts, Boolean(choice.job));
    Sanity.showWatchedJobs(view.watched, Boolean(choice.job));
    const scope = { cluster: view.cluster, nodes: choice.nodes, job: choice.job, from: view.from, to: view.to };
    await Promise.all([loadMap, loadDiagnosis, loadCharts].map((part) => part(view, scope, signal)));
    return view;
  };

  const load = async () => {
    loading.abort();
    clearTimeout(refresh);
    loading = new AbortController();
    const { signal } = loading;
    const choice = chosen();
    let live = !choice.to;
    byId("status").textContent = "Loading…";
    document.body.ariaBusy = true;
    try {
      const view = await showView(choice, signal);
      live &&= view.nodes.length <= manyNodes;
      byId("status").textContent = `${time(view.from)} to ${time(view.to)}${live ? " · live" : ""}`;
    } catch (error) {
      if (signal.aborted) return;
      // What was shown before is no longer known to be true.
      byId("view").hidden = true;
      byId("status").textContent = "";
      notify(error.message, "fault");
    }
    if (signal.aborted) return;
    document.body.ariaBusy = false;
    const again = () => {
      if (document.hidden) refresh = setTimeout(again, 1000);
      else load();
    };
    if (live) refresh = setTimeout(again, refreshSeconds * 1000);
  };

  const showChoice = () => {
    const choice = chosen();
    form.nodes.value = choice.nodes ?? "";
    form.job.value = choice.job ?? "";
    form.from.value = "";
    pressRange(choice.from ? "custom" : (choice.last ?? "6h"));
    for (const card of byId("charts").children) card.hidden = true;
    byId("map").replaceChildren();
    byId("key").replaceChildren();
    byId("lacking").textContent = "";
    redrawMap = null;
    patterns = [];
    Sanity.showDiagnosis(null);
    load();
  };

  const typed = () => ({ cluster: form.cluster.value, nodes: form.nodes.value.trim(), job: form.job.value.trim() });

  form.onsubmit = (event) => {
    event.preventDefault();
    const seconds = (input) => Math.floor(new Date(input.value) / 1000);
    Sanity.go({
      ...typed(),
      ...(!byId("custom").hidden && { last: "", from: seconds(form.from), to: seconds(form.to) }),
    });
  };
  form.cluster.onchange = () => Sanity.go({ cluster: form.cluster.value, nodes: "", job: "" });
  for (const button of byId("ranges").children) {
    button.onclick = () =>
      button.value === "custom"
        ? pressRange("custom")
        : Sanity.go({ ...typed(), last: button.value, from: "", to: "" });
  }
  addEventListener("popstate", showChoice);
  addEventListener("resize", () => byId("view").hidden || redrawMap?.());
  matchMedia("(prefers-color-scheme: dark)").onchange = load;
  showChoice();
}
