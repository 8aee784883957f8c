// The top of a job's report: the verdict on how it ended, or else the state of its checks.
{
  const { banner } = Sanity.layout;
  const { capital } = Sanity.words;
  const { report, headline } = Sanity.data;

  const failures = {
    "node-failure": { word: "Node failure", tone: "fault" },
    hardware: { word: "Hardware fault", tone: "fault" },
    program: { word: "Program error", tone: "warn" },
    preemption: { word: "Preempted", tone: "warn" },
    unknown: { word: "No cause found", tone: "warn" },
  };

  // Of a try or of the whole report. Null if nothing is known to have gone wrong while the job ran.
  const endingOf = ({ verdict, job_failed: failed }) => {
    if (!verdict) return failed ? { word: "Job failed", tone: "warn" } : null;
    if (failed) return failures[verdict.cause];
    return { word: verdict.cause === "program" ? "Met an error" : "Met a fault", tone: "warn" };
  };

  // `checks` is the word, tone and line for the state of the checks.
  const jobBanner = (checks, more) => {
    const ending = endingOf(report);
    const failed = report.state === "failed";
    if (!ending || (failed && !report.verdict)) return banner(checks.word, checks.tone, [checks.line, ...more]);
    return banner(ending.word, failed ? "fault" : ending.tone, [
      capital(headline),
      report.verdict?.advice,
      failed ? checks.line : `Before it ran: ${checks.line}`,
      ...more,
    ]);
  };

  Sanity.jobVerdict = { endingOf, jobBanner };
}
