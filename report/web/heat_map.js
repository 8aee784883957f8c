// A grid of coloured cells on one canvas, which stays quick with a million of them.
{
  const { colour, element, number } = Sanity;
  // Each runs from light to dark, so that it reads without colour too.
  const ramps = {
    amount: [
      [226, 236, 250],
      [126, 172, 232],
      [47, 111, 219],
      [20, 52, 122],
    ],
    // Its lightest is well apart from the grey of a blank cell.
    worry: [
      [188, 212, 246],
      [120, 166, 230],
      [47, 111, 219],
      [20, 52, 122],
    ],
    // It stays pale for long, since a GPU at work is warm.
    heat: [
      [254, 248, 228],
      [253, 240, 200],
      [252, 228, 170],
      [249, 204, 125],
      [228, 110, 46],
      [140, 26, 36],
    ],
  };
  const font = "11px system-ui, sans-serif";
  const tip = element("div", { className: "tip", hidden: true });

  const shadesOf = (ramp) =>
    Array.from({ length: 64 }, (_, level) => {
      const place = (level / 63) * (ramp.length - 1);
      const below = Math.min(Math.floor(place), ramp.length - 2);
      const parts = ramp[below].map((part, index) => part + (ramp[below + 1][index] - part) * (place - below));
      return { paint: `rgb(${parts.map(Math.round)})`, dark: 0.3 * parts[0] + 0.59 * parts[1] + 0.11 * parts[2] < 145 };
    });

  // Many rows are set in banks, side by side. The cells are the largest with which all fit.
  const layOut = ({ rows, columns, height = 380, square }, width, nameWidth) => {
    let layout;
    for (const size of [30, 24, 20, 16, 14, 11, 9, 8, 7, 6, 5, 4, 3, 2, 1]) {
      const named = size >= 14;
      const left = (named ? nameWidth : 0) + (size > 2 ? 7 : 0);
      const roomy = size >= 24 && !square ? Math.min(84, Math.floor((width - left) / columns.length)) : 0;
      const cell = Math.max(size, roomy);
      const stride = left + cell * columns.length + (named ? 16 : 3);
      const banks = square || rows.length <= 8 ? 1 : Math.max(1, Math.floor((width + 16 * named) / stride));
      const perBank = Math.ceil(rows.length / banks);
      layout = {
        size,
        cell,
        named,
        left,
        stride,
        perBank,
        top: size > 2 ? 17 : 0,
        banks: Math.ceil(rows.length / perBank),
      };
      if (perBank * size <= height && left + cell * columns.length <= width) break;
    }
    return layout;
  };

  const drawHeadings = (pen, { rows, columns }, layout) => {
    pen.fillStyle = colour("muted");
    let free = 0;
    const write = (text, x) => {
      if (x < free || x + pen.measureText(text).width > layout.banks * layout.stride) return;
      pen.fillText(text, x, 7);
      free = x + pen.measureText(text).width + 3;
    };
    for (let bank = 0; bank < layout.banks && layout.top; bank++) {
      const x = bank * layout.stride + layout.left;
      // Rows too thin for names get that of each bank's first.
      if (!layout.named) write(rows[bank * layout.perBank], x);
      for (const [column, name] of layout.named ? columns.entries() : []) {
        const text = pen.measureText(name).width < layout.cell - 3 ? name : name.replace(/^\D+(?=\d+$)/, "");
        write(text, x + (column + 0.5) * layout.cell - pen.measureText(text).width / 2);
      }
    }
  };

  const drawRows = (pen, options, layout, shades) => {
    const { rows, columns, value, range, flag } = options;
    const { size, cell } = layout;
    const gap = size >= 14 ? 2 : Number(size >= 4);
    const [ink, blank] = [colour("ink"), colour("rule")];
    const withUnit = cell >= 64 && range.every((end) => pen.measureText(number(end, options.unit)).width < cell - 8);
    rows.forEach((name, row) => {
      const x = Math.floor(row / layout.perBank) * layout.stride + layout.left;
      const y = layout.top + (row % layout.perBank) * size;
      const verdict = flag?.(row);
      for (let column = 0; column < columns.length; column++) {
        const figure = value(row, column);
        const level = Math.round(63 * Math.min(1, Math.max(0, (figure - range[0]) / (range[1] - range[0] || 1))));
        const marked = options.verdict?.(row, column);
        pen.fillStyle = marked ? colour(marked) : Number.isFinite(figure) ? shades[level].paint : blank;
        pen.fillRect(x + column * cell, y, cell - gap, size - gap);
        if (cell < 34 || !Number.isFinite(figure)) continue;
        const shown = withUnit ? number(figure, options.unit) : number(figure);
        pen.fillStyle = marked || shades[level].dark ? "#fff" : "#1b2230";
        pen.fillText(shown, x + (column + 0.5) * cell - pen.measureText(shown).width / 2 - 1, y + size / 2);
      }
      pen.fillStyle = pen.strokeStyle = verdict ? colour(verdict) : ink;
      if (layout.named) pen.fillText(name, x - 10 - pen.measureText(name).width, y + size / 2, layout.left - 10);
      if (!verdict) return;
      pen.fillRect(x - 6, y, 5, size - gap);
      if (!layout.named) pen.strokeRect(x - 0.5, y - 0.5, cell * columns.length, size);
    });
  };

  const followPointer = (canvas, options, layout) => {
    const { rows, columns, value, unit, describe, onRow } = options;
    const cellAt = ({ offsetX, offsetY }) => {
      const line = Math.floor((offsetY - layout.top) / layout.size);
      const row = Math.floor(offsetX / layout.stride) * layout.perBank + line;
      const column = Math.max(0, Math.floor(((offsetX % layout.stride) - layout.left) / layout.cell));
      return line >= 0 && line < layout.perBank && row < rows.length && column < columns.length ? [row, column] : null;
    };
    canvas.onpointermove = (event) => {
      const at = cellAt(event);
      tip.hidden = !at;
      canvas.style.cursor = at && onRow ? "pointer" : "";
      if (!at) return;
      tip.textContent = `${rows[at[0]]} ${columns[at[1]]}: ${number(value(...at), unit)}\n${describe?.(...at) ?? ""}`;
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    };
    canvas.onpointerleave = () => {
      tip.hidden = true;
    };
    canvas.onclick = (event) => cellAt(event) && onRow?.(cellAt(event)[0]);
  };

  /**
   * Fills `parent`, which must be in the document, with a heat map and its scale.
   *   rows, columns    their names;  value(row, column) by index, with no number for "not measured"
   *   range: [low, high], unit, ramp: "amount", "worry" or "heat", reversed: low values are the dark ones
   *   height   the most that it should take;  square: one bank of square cells, for a matrix of pairs
   *   flag(row), verdict(row, column)    a verdict whose colour marks the row, or fills the cell
   *   blank    what the scale calls a cell with no number
   *   key      [[verdict, meaning]] for the scale;  describe(row, column) adds to the tooltip;  onRow(row) on a click
   */
  Sanity.heatMap = (parent, options) => {
    const canvas = element("canvas", { role: "img", ariaLabel: options.title ?? "A heat map" });
    const pen = canvas.getContext("2d");
    pen.font = font;
    const widest = options.rows.reduce((most, name) => Math.max(most, pen.measureText(name).width), 0);
    const layout = layOut(options, parent.clientWidth, Math.min(160, Math.ceil(widest) + 5));
    const [width, height] = [
      layout.banks * layout.stride - (layout.named ? 16 : 2),
      layout.top + layout.perBank * layout.size,
    ];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font, textBaseline: "middle" });

    const shades = shadesOf(ramps[options.ramp ?? "amount"]);
    if (options.reversed) shades.reverse();
    drawHeadings(pen, options, layout);
    drawRows(pen, options, layout, shades);
    followPointer(canvas, options, layout);

    const swatch = (background, className = "") => element("i", { className, style: `background: ${background}` });
    const key = [["rule", options.blank ?? "no data"], ...(options.key ?? [])].flatMap(([name, meaning]) => [
      swatch(colour(name)),
      element("span", {}, meaning),
    ]);
    const [low, high] = options.range.map((end) => element("span", {}, number(end, options.unit)));
    tip.hidden = true;
    document.body.append(tip);
    parent.replaceChildren(
      element("div", { className: "heat-map" }, canvas),
      element(
        "div",
        { className: "scale" },
        low,
        swatch(`linear-gradient(90deg, ${shades.map((shade) => shade.paint)})`, "ramp"),
        high,
        key,
      ),
    );
  };
}
