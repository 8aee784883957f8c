// The dashboard's cards for the patterns that were found, each with its evidence.
{
  const { count, element, time } = Sanity;
  const mostShown = 24;

  const addCard = (parent, { title, job, where, gpus, advice, evidence }) => {
    const plot = element("div", { className: "evidence" });
    const several = Object.values(gpus).flat().length > 1;
    const heading = element(
      "div",
      { className: "heading" },
      element("h3", { className: "warn" }, title),
      evidence.node ? Sanity.link(where, job && several ? { job, nodes: "" } : { nodes: evidence.node }) : where,
      job && Sanity.link(`job ${job}`, { job, nodes: "" }),
    );
    const example = several && `${evidence.node} gpu${evidence.gpu}: `;
    const spelled = advice.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
    const words = element(
      "div",
      { className: "words" },
      heading,
      element("p", {}, example, evidence.text, ` From ${time(evidence.from)}.`),
      element("p", { className: "muted" }, spelled),
    );
    parent.append(element("article", { className: "card" }, words, plot));
    const { start, step, curves, from, to } = evidence;
    Sanity.curves(plot, {
      title,
      start,
      step,
      lines: curves,
      unit: curves[0]?.unit,
      highlight: [from, to],
      legend: true,
    });
  };

  // With no diagnosis, only the words.
  Sanity.showDiagnosis = (diagnosis, ...words) => {
    const parent = document.getElementById("diagnosis");
    for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
    parent.replaceChildren();
    if (diagnosis) {
      const { patterns, gpus, caveats } = diagnosis;
      const found = patterns.length ? count(patterns.length, "pattern") : "No known pattern";
      if (!gpus && patterns.length) words.push(`${found} from the watch. `);
      words.push(gpus ? `${found} in ${count(gpus, "GPU")}.` : "There are no GPU metrics to diagnose.");
      if (gpus) words.push(...caveats.map((caveat) => ` ${caveat}`));
      if (patterns.length > mostShown)
        words.push(` The first ${mostShown} are shown; choose fewer nodes for the rest.`);
      for (const pattern of patterns.slice(0, mostShown)) addCard(parent, pattern);
    }
    document.getElementById("verdict").replaceChildren(...words);
  };
}
