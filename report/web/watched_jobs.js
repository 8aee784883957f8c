// The dashboard's watched jobs: the chosen one's pace and troubles at the top, or else a table of all.
{
  const { badge, count, element, gauge, number, table, tile } = Sanity;
  const step = (job) => (job.step_seconds ? number(job.step_seconds, "s") : "–");
  const duration = (seconds) =>
    seconds < 120 ? number(Math.round(seconds), "s") : number(Math.round(seconds / 60), "min");
  const unwatched = (job) => job.unwatched_ranks > 0 && `${number(job.unwatched_ranks)} unwatched`;

  const showChosen = (job) => {
    const section = document.getElementById("job-watch");
    section.hidden = !job;
    if (!job) return;
    const notice = ({ title, where, text }) =>
      element(
        "div",
        { className: "card notice warn" },
        element("strong", {}, `${title}: ${where}`),
        element("p", {}, text),
      );
    const known = job.operations_per_second !== null;
    section.replaceChildren(
      ...job.troubles.map(notice),
      element(
        "div",
        { className: "tiles" },
        tile(
          "Watched ranks",
          number(job.ranks),
          unwatched(job) || (job.ranks ? "all report" : "none reports"),
          job.unwatched_ranks || !job.ranks ? "warn" : "",
        ),
        tile("Step time", step(job), job.step_seconds ? "of the latest steps" : "not known"),
        tile("NCCL operations", known ? number(job.operations_per_second) : "–", known ? "a second" : "no data"),
        tile("Waiting share", gauge(job.waiting_share)),
        tile(
          "Stalls",
          number(job.stalls),
          job.stalls ? `${duration(job.stalled_seconds)} in all` : "in this try",
          job.stalled ? "warn" : "",
        ),
      ),
    );
  };

  // A job of which the watch knows little must not read as healthy.
  const stateOf = (job) => {
    const lines = job.troubles.map(({ title, where, text }) =>
      element("div", {}, badge(title.toLowerCase(), "warn"), ` ${where}`, element("div", { className: "muted" }, text)),
    );
    if (unwatched(job)) lines.push(element("div", {}, badge(count(job.unwatched_ranks, "unwatched rank"), "warn")));
    else if (!job.ranks) lines.push(element("div", { className: "muted" }, "No rank reports."));
    return lines.length ? lines : element("span", { className: "muted" }, "No stall or straggler now.");
  };

  const showAll = (jobs) => {
    const card = document.getElementById("watched-jobs");
    card.hidden = !jobs.length;
    const rows = jobs.map((job) => [
      Sanity.link(job.job, { job: job.job, nodes: "" }),
      job.user,
      number(job.ranks),
      step(job),
      job.waiting_share === null ? "–" : number(Math.round(100 * job.waiting_share), "%"),
      number(job.stalls),
      stateOf(job),
    ]);
    card.replaceChildren(
      element(
        "div",
        { className: "heading" },
        element("h2", {}, "Watched jobs"),
        element("span", { className: "muted" }, "at the end of the range. Those in trouble first."),
      ),
      table(["Job", "User", "Ranks", "Step", "Waiting", "Stalls", "State"], rows),
    );
  };

  Sanity.showWatchedJobs = (jobs, ofOneJob) => {
    showChosen(ofOneJob && jobs[0]);
    showAll(ofOneJob ? [] : jobs);
  };
}
