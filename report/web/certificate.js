// The order of a certificate: first what decides, then the evidence.
{
  const { certificate, earlier, comparison } = Sanity.data;
  const { verdictSections: top, nodeSections: nodes, chartSections: charts, metricSections: end } = Sanity;
  let run;

  Sanity.page.show(() => {
    run ??= Sanity.readCertificate(certificate);
    return [
      top.head(run),
      top.verdict(run),
      top.gradeCards(run),
      comparison && Sanity.comparisonSection(run, earlier, comparison),
      top.fixFirst(run),
      nodes.maps(run),
      nodes.nodeTable(run),
      nodes.oneNode(run),
      charts.burn(run, earlier),
      Sanity.layout.columns([charts.network(run), charts.storage(run)]),
      charts.cooling(run),
      end.notMeasured(run),
      end.metrics(run),
      end.colophon(run),
    ];
  });
}
