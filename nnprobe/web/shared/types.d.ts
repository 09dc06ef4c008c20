// The types that the modules' comments use.

/** A plain or a typed array. */
interface Numbers extends Iterable<number> {
  readonly length: number;
  [at: number]: number;
  every(test: (value: number, at: number) => unknown): boolean;
  some(test: (value: number, at: number) => unknown): boolean;
  slice(start?: number, end?: number): Numbers;
  reduce(step: (total: number, value: number, at: number) => number, first: number): number;
}

/** A flat typed array with its shape. */
type Tensor = (Float32Array | Float64Array | Int32Array | Int16Array | Uint8Array) & Numbers & { shape: number[] };

/** Red, green and blue, from 0 to 255. */
type Colour = number[];

/** What an element may hold. Lists are flattened, and `false` and `null` left out. */
type Child = Node | string | number | false | null | undefined | Child[];

type Attributes = { [name: string]: unknown; [name: `on${string}`]: ((event: any) => unknown) | undefined };

/** `share(value)` is a place on the axis from 0 to 1, and `marks` are written by `write`. */
type Axis = { share: (value: number) => number; marks: number[]; write: (mark: number) => string };

/** A point of a chart, in pixels, with what it shows and what a click on it does. */
type Reading = { x: number; y: number; text: string; choose?: () => void };

/** An MLP through its frames: a kernel is `(frame, unit, input)`. Only a regression has `targets`. */
interface Network {
  layers: { kernel: Tensor; bias: Tensor }[];
  steps: (number | null)[];
  activation: string;
  output: string;
  offset: Numbers;
  scale: Numbers;
  targets?: { offset: Numbers; scale: Numbers } | null;
}

/** One layer's calculation for one input. */
type Stage = { inputs: Numbers; kernel: Tensor; bias: Numbers; z: Numbers; outputs: Numbers };

/** `units` has a list for each hidden layer. Without it they are numbered. */
type Names = { inputs: string[]; outputs: string[]; units?: string[][] };

/** Cells of a confusion matrix. `totals` is by class, and `scale` the strongest right and wrong count. */
type Cells = { actual: Numbers; predicted: Numbers; counts: Numbers; totals: Numbers; scale?: number[]; exemplars?: Tensor };

/** Makes a cell that can be chosen. `cell` is "actual,predicted". */
type CellButton = (name: string, cell: string, attributes: Attributes, content: Child) => HTMLElement;

/** The element that `h("tag.class")` makes. */
type ElementNamed<Name> = Name extends `${infer Tag}.${string}` ? ElementNamed<Tag>
  : Name extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Name] : HTMLElement;
