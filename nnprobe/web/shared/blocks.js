// Reads the blocks that blocks.py writes. Arrays come back typed and flat, with a `shape`.

const ARRAY_TYPES = { uint8: Uint8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const loadedBlocks = new Map();

/**
 * The tree in a block, or null where the page has no such block.
 * @type {(name: string) => Promise<any>}
 */
export function load(name) {
  if (!loadedBlocks.has(name)) {
    const element = document.getElementById(name);
    loadedBlocks.set(name, element ? unpack(element.textContent) : Promise.resolve(null));
  }
  return loadedBlocks.get(name);
}

/** @type {(text: string) => Uint8Array<ArrayBuffer>} */
export function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @type {(text: string) => Promise<any>} */
export async function unpack(text) {
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  writer.write(fromBase64(text));
  writer.close();
  const buffer = await new Response(stream.readable).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const body = new Uint8Array(buffer, 4 + length);
  const head = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(head, (_, value) => (value?.$type ? readArray(value, body) : value));
}

/** @type {(entry: { $type: keyof typeof ARRAY_TYPES, shape: number[], start: number, steps?: Numbers }, body: Uint8Array<ArrayBuffer>) => Tensor} */
function readArray({ $type, shape, start, steps }, body) {
  const count = shape.reduce((a, b) => a * b, 1);
  const size = ARRAY_TYPES[$type].BYTES_PER_ELEMENT;
  let bytes = body.subarray(start, start + count * size);
  if (size > 1) {
    const planes = bytes;
    bytes = new Uint8Array(count * size);
    for (let plane = 0; plane < size; plane++) {
      for (let i = 0; i < count; i++) bytes[i * size + plane] = planes[plane * count + i];
    }
  }
  const array = new ARRAY_TYPES[$type](bytes.buffer, bytes.byteOffset, count);
  return Object.assign(steps ? scaleCounts(array, steps) : array, { shape });
}

/** @type {(counts: Numbers, steps: Numbers) => Float32Array} */
function scaleCounts(counts, steps) {
  const values = new Float32Array(counts.length);
  const width = counts.length / steps.length;
  for (let line = 0, i = 0; line < steps.length; line++) {
    for (const end = i + width; i < end; i++) {
      values[i] = ((counts[i] >> 1) ^ -(counts[i] & 1)) * steps[line];
    }
  }
  return values;
}

/**
 * `array[at]` along the first axis.
 * @type {(array: Tensor, at: number) => Tensor}
 */
export function row(array, at) {
  const size = array.length / array.shape[0];
  return Object.assign(array.subarray(at * size, (at + 1) * size), { shape: array.shape.slice(1) });
}

/**
 * Starts the worker whose bundled script is the block `name`.
 * @param {string} name
 */
export const startWorker = (name) => new Worker(URL.createObjectURL(new Blob([document.getElementById(name)?.textContent ?? ""], { type: "text/javascript" })));
