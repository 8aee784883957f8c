// The end of a certificate: what was not measured, and every metric with its meaning.
{
  const { element, grades, number, table } = Sanity;
  const { longTable } = Sanity.page;
  const { card, heading, note, small, span } = Sanity.layout;
  const { capital, figure, hostlist, range } = Sanity.words;
  const { grouped } = Sanity.lists;

  // The manual sends its readers here for what each metric means.
  const meanings = {
    tflops: "Matrix products, every one of them verified, once the power has settled.",
    rate_behind_percent: "Against the median of like devices. A synchronous job runs at the pace of its slowest.",
    rate_variation_percent: "The worst eighth of the burn against the best.",
    memory_gb_per_s: "Of the memory traffic between the products.",
    memory_behind_percent: "Against the median of like devices.",
    memory_variation_percent: "The worst eighth of the burn against the best.",
    ecc_corrected: "Bit errors during the burn that the memory repaired by itself.",
    ecc_corrected_late: "Errors that keep coming once the GPU is warm point to failing memory.",
    ecc_uncorrected: "Bit errors that could not be repaired. One ends a job.",
    sm_active_percent: "How much of the time the multiprocessors had work.",
    tensor_active_percent: "How much of the time the tensor cores were computing.",
    kernel_running_percent: "It only says that a kernel was running, and nothing of how much of the GPU was at work.",
    combined_tflops: "Verified products while all-reduces run and checkpoints are written, as in training.",
    combined_loss_percent: "The all-reduces take some of every GPU's time, so some loss is healthy.",
    combined_behind_percent: "Against the median of like devices. No device's products wait for another's.",
    combined_extra_loss_percent: "The share of its burn's rate that it keeps, against the share that its peers keep.",
    combined_final_celsius: "The mean of that phase's last quarter.",
    combined_headroom_celsius: "The final distance to the temperature at which the GPU slows itself.",
    combined_throttled_percent: "The share of that phase with a clock lowered for heat.",
    combined_rise_celsius: "What the heat of the NICs, disks and processors adds.",
    combined_extra_rise_celsius: "Its rise over the burn's temperature, less the median rise of like GPUs.",
    combined_allreduce_gb_per_s: "Over all nodes, beside the products and the checkpoints.",
    combined_write_gb_per_s: "One node's checkpoints, beside the products and the all-reduces.",
    final_celsius: "The mean of the burn's last quarter.",
    peak_celsius: "The highest point of the core's curve.",
    peak_memory_celsius: "The highest point of the memory's curve.",
    headroom_celsius: "The final distance to the temperature at which the GPU slows itself.",
    watts: "The mean draw under the burn.",
    power_percent: "Near 100%, the burn was as hard as the GPU allows. The power cap is not throttling.",
    sm_mhz: "The mean of the burn's last quarter.",
    seconds_to_steady: "From then on it stayed within 2 °C of its final temperature.",
    seconds_to_throttle: "When the GPU first lowered its clock for heat. Only those that did are counted.",
    throttled_percent: "The share of the burn with a clock lowered for heat.",
    slowdown_percent: "The share of the burn in which the hardware cut the clock, for heat or for power.",
    lost_to_heat_percent: "The burn's last quarter against its first seconds.",
    slow_when_hot_percent: "How much more it lost to heat than its peers. A short check would miss such a GPU.",
    above_node_celsius: "Against the node's median. One warm GPU points to its own cooler.",
    above_slot_celsius: "Against the median of the same slot, which allows for the chassis's design.",
    node_celsius: "How warm the node runs as a whole.",
    above_nodes_celsius: "Against the median of like nodes. A warm node points to its fans or its inlet.",
    inlet_celsius: "From a sensor, or as the site recorded it.",
    slot_spread_celsius: "The warmest slot's median against the coolest's.",
    rack_spread_celsius: "The warmest rack's median against the coolest's.",
    position_spread_celsius: "The warmest position's median against the coolest's.",
    pair_gb_per_s: "A node is held to its best pair, so that a slow partner does not count against it.",
    pair_behind_percent: "Its best pair against the median of like nodes.",
    latency_us: "Of a small message, in the node's quickest pair.",
    latency_behind_percent: "Small all-reduces a second, against the median of like nodes.",
    slowest_rail_gb_per_s: "Each NIC on its own, with the traffic kept off NVLink.",
    alltoall_gb_per_s: "Every GPU sends to every other, as mixtures of experts do.",
    rail_imbalance_percent: "The least busy port's traffic against the busiest one's.",
    nvlink_errors_per_minute: "The rise of the links' error counters during the all-to-all.",
    port_errors_per_minute: "The rise of the ports' error counters during the all-to-all.",
    allreduce_gb_per_s: "Over all nodes at once. It bounds how quickly gradients are exchanged.",
    allreduce_latency_us: "Of a small message, over all nodes at once.",
    latency_spread_percent: "The 10th percentile of the pairs against the 90th.",
    same_switch_latency_us: "The median of the pairs that share a switch.",
    cross_switch_latency_us: "The median of the pairs that do not.",
    competing_slowdown_percent: "What a pair loses when the other pairs send too.",
    routing_spread_percent: "The 10th percentile of the pairs against the 90th. Good routing gives all the same.",
    static_routing_spread_percent: "The same pairs, on fixed routes.",
    adaptive_routing_spread_percent: "The same pairs, with the switches free to choose routes.",
    adaptive_routing_gain_percent: "The median pair with it, against the median without.",
    node_write_gb_per_s: "One node's part of the checkpoint, synced.",
    node_read_gb_per_s: "One node's part, read back and verified.",
    write_behind_percent: "Against the median node. A checkpoint waits for its slowest writer.",
    read_behind_percent: "Against the median node.",
    checkpoint_gb_per_s: "All nodes write at once, until the last has synced.",
    checkpoint_read_gb_per_s: "Past the page cache, and verified. It bounds how quickly a job restarts.",
    checkpoint_variation_percent: "The slowest checkpoint against the quickest.",
    scaling_percent: "At 100%, each further node adds as much as the first.",
    scaling_loss_percent: "How far the total fell when more nodes wrote.",
  };

  const meaningOf = ({ key }) => {
    const [, share] = /_p(\d+)_ms$/.exec(key) ?? [];
    return share ? `${share}% of these operations on empty files took no longer.` : meanings[key];
  };

  const notMeasured = (run) => {
    if (run.not_measured.length === 0) return null;
    const groups = [
      ...grouped(run.not_measured, (gap) => JSON.stringify([gap.dimension, gap.reason, gap.nodes])).values(),
    ].sort(([a], [b]) => Boolean(a.metric) - Boolean(b.metric));
    const row = (gaps) => {
      const [{ dimension, reason, nodes, metric }] = gaps;
      const what = metric
        ? gaps.map((gap) => run.metric.get(gap.metric).label).join("; ")
        : nodes.length > 0 && `on ${hostlist(nodes)}`;
      return [capital(dimension), [capital(reason), what && small(capital(what))]];
    };
    return card(
      "not-measured",
      heading("Not measured", "None of this counts as passed."),
      longTable("not-measured", ["Dimension", "Why, and what is missing"], groups, row, { few: 20, printed: 200 }),
    );
  };

  const metricRow = (run, metric) => {
    const { spread, unit, subjects } = metric;
    const name = [capital(metric.label), small(meaningOf(metric))];
    const limits = span("muted", grades.limitsInWords(metric));
    if (!spread) {
      const never = metric.key === "seconds_to_throttle" && run.metric.get("throttled_percent")?.spread;
      return [name, never ? "never" : grades.badge(null), "", limits];
    }
    const grade = grades.ofValue(metric, metric.less_is_worse ? spread.min : spread.max);
    const part =
      spread.count < subjects &&
      `${number(spread.count)} of ${Sanity.count(subjects, metric.scope === "node" ? "node" : run.noun)}`;
    return [
      name,
      [element("strong", {}, figure(spread.median, unit)), small(range(spread, unit)), small(part)],
      grade && grades.badge(grade),
      limits,
    ];
  };

  const metrics = (run) => {
    const many = run.devices.length > 1 || run.nodes.length > 1;
    const section = (dimension) => {
      const own = run.metrics.filter((metric) => metric.dimension === dimension);
      return (
        own.some((metric) => metric.spread) &&
        card(
          `${dimension}-metrics`,
          heading(`${capital(dimension)} metrics`),
          table(
            ["Metric", many ? "Median, and range" : "Value", many ? "Worst" : "Grade", "Limits"],
            own.map((metric) => metricRow(run, metric)),
            0,
          ),
        )
      );
    };
    return element("div", { id: "metrics" }, grades.dimensions.map(section));
  };

  const colophon = (run) =>
    note(
      `Measured by sanity-check ${run.version} in `,
      `${Sanity.verdictSections.duration(run.seconds)}, on ${hostlist(run.nodes.map((node) => node.name))}.`,
    );

  Sanity.metricSections = { notMeasured, metrics, colophon };
}
