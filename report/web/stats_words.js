// How the page of `sanity-check stats` words its figures. Each takes the figure's path in the JSON, which says whether
// it is an estimate.
{
  const { data, element, number } = Sanity;
  const { small } = Sanity.layout;
  const unknown = "unknown";
  const unitNames = { gpu_hours: "GPU-hours", node_hours: "node-hours" };

  const at = (path) => path.split(".").reduce((part, key) => part?.[key], data);

  const assumptionOf = (path) =>
    Object.entries(data.estimates)
      .filter(([key]) => path === key || path.startsWith(`${key}.`))
      .map(([, assumption]) => assumption)
      .join(" ");

  const marked = (path, text) => {
    const title = assumptionOf(path);
    return title && text !== unknown && text !== "–"
      ? element("span", { className: "estimate", title }, `~${text}`)
      : text;
  };

  const amount = (value) => {
    if (!Number.isFinite(value)) return unknown;
    return value > 0 && value < 0.001 ? "<0.001" : number(value);
  };

  const length = (hours) => {
    if (!Number.isFinite(hours)) return "–";
    const inUnit = (count, unit) => `${number(count < 99.5 ? Number(count.toPrecision(2)) : count)} ${unit}`;
    if (hours < 1 / 60) return inUnit(Math.round(3600 * hours), "s");
    if (hours < 1) return inUnit(60 * hours, "min");
    return hours < 48 ? inUnit(hours, "h") : inUnit(hours / 24, "days");
  };

  const percent = (path) => {
    const value = at(path);
    if (!Number.isFinite(value)) return unknown;
    return marked(path, `${value < 1 ? amount(value) : value.toFixed(2)}%`);
  };

  // An estimate has no more than three digits that mean anything.
  const bare = (path, unit = data.unit) => {
    const [value, whole] = [at(path)[unit], `${path}.${unit}`];
    return marked(whole, amount(value > 0 && assumptionOf(whole) ? Number(value.toPrecision(3)) : value));
  };

  // With its unit, and in node-hours where the GPUs are not known.
  const held = (path) => {
    const unit = Number.isFinite(at(path)[data.unit]) ? data.unit : "node_hours";
    return Number.isFinite(at(path)[unit]) ? [bare(path, unit), " ", small(unitNames[unit])] : [unknown];
  };

  const date = (seconds, withTime = false) =>
    new Date(seconds * 1000).toLocaleString("en-GB", { dateStyle: "medium", ...(withTime && { timeStyle: "short" }) });

  const isShort = () => data.until - data.first_record < 4 * 86400;

  const causes = {
    crash: "Crashed or stopped answering",
    slow: "Slow",
    "slow-link": "Slow link",
    "wrong-result": "Wrong result",
    hung: "Hung",
    "device-error": "Device error",
    "hardware-slowdown": "Slowed by heat or power",
    unhealthy: "Unhealthy",
  };
  const unhealthy = {
    "kernel-log": "Error in the kernel's log",
    gpu: "Unhealthy GPU",
    fabric: "Unhealthy network",
    host: "Unhealthy host",
  };
  const cause = (row) => (row.cause === "unhealthy" && unhealthy[row.check]) || (causes[row.cause] ?? row.cause);

  Sanity.statsWords = { amount, at, bare, cause, date, held, isShort, length, marked, percent, unitNames };
}
