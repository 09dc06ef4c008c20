// Contour lines.

/**
 * Where values on a square grid pass through zero, by marching squares.
 * @type {(values: Numbers, side: number) => string}
 */
export function zeroLine(values, side) {
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1]];
  let path = "";
  for (let y = 0; y < side - 1; y++) {
    for (let x = 0; x < side - 1; x++) {
      const cell = y * side + x;
      const isAbove = values[cell] > 0;
      if (values[cell + 1] > 0 === isAbove && values[cell + side] > 0 === isAbove && values[cell + side + 1] > 0 === isAbove) continue;
      let crossings = 0;
      corners.forEach(([x1, y1], edge) => {
        const [x2, y2] = corners[(edge + 1) % 4];
        const [a, b] = [values[(y + y1) * side + x + x1], values[(y + y2) * side + x + x2]];
        const share = a / (a - b);
        if (a > 0 === b > 0 || !Number.isFinite(share)) return;
        const at = [x + x1 + share * (x2 - x1), y + y1 + share * (y2 - y1)];
        path += `${crossings++ % 2 ? "L" : "M"}${at.map((v) => (v / (side - 1)).toFixed(4))}`;
      });
    }
  }
  return path;
}
