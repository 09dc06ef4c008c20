// The pad to draw on, and a drawing made to look like the training images.

import { ARROWS, h } from "./elements.js";
import { clamp, extent, range, sum } from "./numbers.js";
import { contextOf } from "./pictures.js";

const PAD_SIDE = 280;
const FINE = 8; // Strokes are drawn at this many times the final size.

/** @type {(context: CanvasRenderingContext2D, strokes: number[][][], width: number, place: (point: number[]) => number[]) => void} */
function traceStrokes(context, strokes, width, place) {
  Object.assign(context, { lineWidth: width, lineCap: "round", lineJoin: "round", strokeStyle: "#fff" });
  context.beginPath();
  for (const stroke of strokes) {
    const [x, y] = place(stroke[0]);
    context.moveTo(x + 0.01, y); // A stroke of one point is a dot.
    for (const point of stroke) context.lineTo(place(point)[0], place(point)[1]);
  }
  context.stroke();
}

/**
 * The strokes with the training images' size, pen width and centre of mass, as an input.
 * @type {(strokes: number[][][], image: number[], style: { extent: number, stroke: number, centre: Numbers }) => Uint8Array}
 */
export function drawnInput(strokes, [height, width, channels], { extent: side, stroke, centre }) {
  const boxes = [0, 1].map((axis) => extent(strokes.flat().map((point) => point[axis])));
  const spans = boxes.map(([low, high]) => high - low);
  const scale = (side - 0.5 - stroke) / Math.max(...spans, PAD_SIDE / 20);
  const context = contextOf(h("canvas", { width: FINE * width, height: FINE * height }));

  /** @type {(corner: number[]) => Float32Array} */
  function inkFrom(corner) {
    context.clearRect(0, 0, FINE * width, FINE * height);
    traceStrokes(context, strokes, FINE * stroke, (point) => point.map((v, axis) => FINE * (corner[axis] + (v - boxes[axis][0]) * scale)));
    const { data } = context.getImageData(0, 0, FINE * width, FINE * height);
    const ink = new Float32Array(height * width);
    for (let y = 0, at = 3; y < FINE * height; y++) {
      for (let x = 0; x < FINE * width; x++, at += 4) ink[Math.floor(y / FINE) * width + Math.floor(x / FINE)] += data[at] / FINE ** 2;
    }
    return ink;
  }
  const first = inkFrom([stroke / 2, stroke / 2]);
  const mass = [0, 1].map((axis) => sum(first.map((v, i) => v * (axis ? Math.floor(i / width) : i % width))) / sum(first));
  // A lopsided drawing is moved off centre rather than cut.
  const ink = inkFrom([width, height].map((size, axis) =>
    stroke / 2 + clamp(centre[1 - axis] - mass[axis], 0, size - stroke - spans[axis] * scale)));
  return Uint8Array.from(range(ink.length * channels), (i) => Math.round(ink[Math.floor(i / channels)]));
}

/**
 * A canvas that adds to `strokes` from a pointer or the keyboard, and calls `changed` after each move.
 * Until the first stroke it shows the picture `example`, if there is one. After emptying `strokes`, call its `paint()`.
 * @type {(strokes: number[][][], example: CanvasImageSource | null, changed: () => void) => HTMLElement & { paint: () => void }}
 */
export function drawingPad(strokes, example, changed) {
  const pad = h("canvas.pad", {
    width: 2 * PAD_SIDE, height: 2 * PAD_SIDE, tabindex: 0, key: "pad", role: "application",
    "aria-label": "Drawing pad. Arrow keys move the pen, and Space lowers or lifts it.",
  });
  const context = contextOf(pad);
  let [pen, isDown] = [[PAD_SIDE / 2, PAD_SIDE / 2], false];

  function paint() {
    context.clearRect(0, 0, pad.width, pad.height);
    context.imageSmoothingEnabled = false;
    if (example && !strokes.length) context.drawImage(example, 0, 0, pad.width, pad.height);
    traceStrokes(context, strokes, 40, (point) => point.map((v) => 2 * v));
    Object.assign(context, { fillStyle: "#8b93a3", font: "30px sans-serif", textAlign: "center" });
    if (!strokes.length) context.fillText("Draw here", PAD_SIDE, example ? 36 : PAD_SIDE - 30);
    if (!pad.matches(":focus-visible")) return;
    context.fillStyle = isDown ? "#f59e0b" : "#60a5fa";
    context.fillRect(2 * pen[0] - 8, 2 * pen[1] - 8, 16, 16);
  }
  /** @type {(to: number[], down: boolean) => void} */
  function move(to, down) {
    pen = to.map((v) => clamp(v, 0, PAD_SIDE));
    if (down && !(isDown && strokes.length)) strokes.push([]);
    isDown = down;
    if (down) strokes.at(-1)?.push(pen);
    paint();
    if (down) changed();
  }
  const pointed = (/** @type {PointerEvent} */ event) => [event.offsetX, event.offsetY].map((v) => (v * PAD_SIDE) / pad.clientWidth);
  pad.addEventListener("pointerdown", (event) => {
    pad.setPointerCapture(event.pointerId);
    move(pointed(event), true);
  });
  pad.addEventListener("pointermove", (event) => pad.hasPointerCapture(event.pointerId) && move(pointed(event), true));
  for (const name of ["lostpointercapture", "focus", "blur"]) pad.addEventListener(name, () => move(pen, isDown && name === "focus"));
  pad.addEventListener("keydown", (event) => {
    if (event.key === " ") move(pen, !isDown);
    else if (event.key in ARROWS) move(pen.map((v, axis) => v + 14 * ARROWS[event.key][axis]), isDown);
    else return;
    event.preventDefault();
  });
  paint();
  return Object.assign(pad, { paint });
}
