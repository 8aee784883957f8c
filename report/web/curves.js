// Curves over time, or over any other number, drawn by Chart.js.
{
  const { colour, element, number } = Sanity;
  const palette = ["#2f6fdb", "#e8842a", "#1d9e77", "#c9439a", "#7d5bd0", "#18a3c4", "#a98a12", "#7b8596"];
  const tickSteps = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 1209600,
  ];

  // On round times of the reader's clock, or of the time since the start.
  const timeTicks = (axis, clock) => {
    const step =
      tickSteps.find((each) => (axis.max - axis.min) / each <= Math.max(3, axis.chart.width / 70)) ?? 2419200;
    const offset = clock ? new Date(axis.min * 1000).getTimezoneOffset() * 60 : 0;
    const first = Math.ceil((axis.min - offset) / step) * step + offset;
    axis.ticks = [];
    for (let value = first; value <= axis.max; value += step) axis.ticks.push({ value });
  };

  const clockLabel = (seconds, span) => {
    const date = new Date(seconds * 1000);
    const time = date.toLocaleTimeString("en-GB").slice(0, span < 400 ? 8 : 5);
    return time === "00:00" ? date.toLocaleDateString("en-GB", { day: "numeric", month: "short" }) : time;
  };

  const elapsedLabel = (seconds, span) => {
    if (span <= 300) return number(seconds, "s");
    return span <= 18000 ? number(seconds / 60, "min") : number(seconds / 3600, "h");
  };

  // A pass is a notch on the axis; anything else is a line through the chart.
  const drawMarks = ({ ctx, chartArea, scales }, marks) => {
    ctx.save();
    for (const mark of marks) {
      const x = Math.round(scales.x.getPixelForValue(mark.at)) + 0.5;
      if (x < chartArea.left || x > chartArea.right + 1) continue;
      ctx.strokeStyle = ctx.fillStyle = mark.colour;
      ctx.fill(new Path2D(`M${x} ${chartArea.bottom - 4}l4 8h-8z`));
      if (mark.verdict === "pass") continue;
      ctx.setLineDash([3, 3]);
      ctx.stroke(new Path2D(`M${x} ${chartArea.top}V${chartArea.bottom}`));
    }
    ctx.restore();
  };

  const shade = ({ ctx, chartArea, scales }, [from, to], name) => {
    const [left, right] = [from, to].map((x) =>
      Math.min(chartArea.right, Math.max(chartArea.left, scales.x.getPixelForValue(x))),
    );
    ctx.save();
    ctx.globalAlpha = 0.1;
    ctx.fillStyle = colour(name);
    ctx.fillRect(left, chartArea.top, right - left, chartArea.height);
    ctx.restore();
  };

  const allowDrag = (chart, onRange) => {
    const at = (event) => chart.scales.x.getValueForPixel(event.offsetX);
    chart.canvas.onpointerdown = (event) => {
      if (event.offsetY > chart.chartArea.bottom || event.button !== 0) return;
      chart.dragged = [at(event), at(event)];
      chart.canvas.setPointerCapture(event.pointerId);
    };
    chart.canvas.onpointermove = (event) => {
      if (!chart.dragged) return;
      chart.dragged[1] = at(event);
      chart.draw();
    };
    chart.canvas.onpointerup = () => {
      const [from, to] = chart.dragged?.sort((a, b) => a - b) ?? [];
      chart.dragged = null;
      if (to - from > (chart.scales.x.max - chart.scales.x.min) / 100) onRange(from, to);
    };
  };

  const datasetsOf = ({ lines = [], band, start = 0, step = 1, xs, unit }) => {
    const dataset = (label, values, more) => ({
      label,
      data: values.map((y, index) => ({ x: xs?.[index] ?? start + index * step, y })),
      borderWidth: 1.4,
      // A value with no neighbour makes no line.
      pointRadius: values.map((_, index) =>
        xs?.length <= 24 || (values[index - 1] ?? values[index + 1] ?? null) === null ? 2 : 0,
      ),
      ...more,
    });
    const paint = (shown) => ({ borderColor: shown, backgroundColor: shown });
    const own = lines.map((line, index) =>
      dataset(line.name, line.values, {
        ...paint(line.colour ? colour(line.colour) : palette[index % palette.length]),
        borderDash: line.dashed || index >= palette.length ? [4, 2] : [],
        yAxisID: line.unit && line.unit !== unit ? "other" : "y",
        unit: line.unit,
      }),
    );
    if (!band) return own;
    const edge = { borderWidth: 0.8, borderColor: `${palette[0]}70`, backgroundColor: `${palette[0]}20` };
    return [
      ...own,
      dataset("highest", band.max, { ...edge, fill: "+2" }),
      dataset(band.median ? "median" : "mean", band.median ?? band.avg, { ...paint(palette[0]), borderWidth: 1.8 }),
      dataset("lowest", band.min, edge),
    ];
  };

  /**
   * Fills `parent` with a chart, and returns Chart.js's object. Values may be null.
   *   lines    [{name, values, colour?, dashed?, unit?}]; those with another unit get the right-hand axis
   *   band     {min, avg or median, max}, for more members than lines can show
   *   start, step or xs    the x of each value
   *   axis     "clock" for seconds since 1970, "elapsed" for seconds, or the title of any other x
   *   unit, range: [from, to], zero: whether y begins at 0, legend
   *   marks    [{at, verdict, text}];  highlight: [from, to];  onRange(from, to) after a drag
   */
  Sanity.curves = (parent, options) => {
    const { axis = "clock", unit = "", range = [], highlight, onRange } = options;
    const marks = (options.marks ?? []).map((mark) => ({ ...mark, colour: colour(mark.verdict) }));
    const datasets = datasetsOf(options);
    const timed = axis === "clock" || axis === "elapsed";
    const label = { clock: clockLabel, elapsed: elapsedLabel }[axis] ?? ((x) => number(x));
    const ticks = { color: colour("muted"), font: { size: 11 }, maxRotation: 0 };
    const grid = { color: colour("rule"), drawBorder: false, tickLength: 6 };
    const yAxis = (own, more) => ({
      grid,
      beginAtZero: options.zero ?? !["C", "MHz"].includes(own),
      suggestedMax: own === "%" ? 100 : undefined,
      ticks: { ...ticks, maxTicksLimit: 6, callback: (value) => number(value, own) },
      afterFit: (scale) => {
        scale.width = Math.max(scale.width, 66);
      },
      ...more,
    });
    const other = datasets.find((each) => each.yAxisID === "other");
    const marksNear = ([item]) =>
      marks.filter((mark) => Math.abs(item.chart.scales.x.getPixelForValue(mark.at) - item.element.x) < 6);

    const canvas = element("canvas", { role: "img", ariaLabel: options.title ?? "A chart" });
    for (const earlier of parent.querySelectorAll("canvas")) Chart.getChart(earlier)?.destroy();
    parent.replaceChildren(element("div", { className: "curves" }, canvas));
    const chart = new Chart(canvas, {
      type: "line",
      data: { datasets },
      plugins: [
        {
          beforeDatasetsDraw(drawn) {
            if (highlight) shade(drawn, highlight, "warn");
            if (drawn.dragged) shade(drawn, drawn.dragged, "accent");
          },
          afterDatasetsDraw: (drawn) => drawMarks(drawn, marks),
        },
      ],
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        scales: {
          x: {
            type: "linear",
            min: range[0],
            max: range[1],
            bounds: "data",
            grid: { ...grid, drawOnChartArea: false },
            title: { display: !timed, text: axis, color: ticks.color },
            afterBuildTicks: (scale) => timed && timeTicks(scale, axis === "clock"),
            ticks: {
              ...ticks,
              callback(value) {
                return label(value, this.max - this.min);
              },
            },
          },
          y: yAxis(unit),
          ...(other && {
            other: yAxis(other.unit, { position: "right", grid: { display: false, drawBorder: false } }),
          }),
        },
        plugins: {
          legend: {
            display: options.legend ?? datasets.length > 1,
            position: "bottom",
            labels: { color: ticks.color, font: ticks.font, boxWidth: 10, boxHeight: 2, padding: 8 },
          },
          tooltip: {
            filter: (item) => item.parsed.y !== null,
            itemSort: (a, b) => b.parsed.y - a.parsed.y,
            bodyFont: { size: datasets.length > 8 ? 9 : 11 },
            bodySpacing: datasets.length > 8 ? 0 : 2,
            callbacks: {
              title: ([item]) =>
                item && (axis === "clock" ? Sanity.time(item.parsed.x) : label(item.parsed.x, item.parsed.x)),
              label: (item) => `${item.dataset.label}: ${number(item.parsed.y, item.dataset.unit ?? unit)}`,
              footer: (items) =>
                items.length
                  ? marksNear(items)
                      .slice(0, 3)
                      .map((mark) => mark.text)
                  : [],
            },
          },
        },
      },
    });
    if (onRange) allowDrag(chart, onRange);
    return chart;
  };
}
