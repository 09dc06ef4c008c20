// The slider that moves through a network's snapshots. In `steps`, the trained network is null.

import { h, note } from "../shared/elements.js";
import { amount, clamp, number } from "../shared/numbers.js";
import { numbersIn, remember, state } from "./state.js";

/** The frame that the address asks for, or else the trained network's. */
export function chosenFrame(steps) {
  const frame = steps.indexOf(numbersIn("step")[0]);
  return frame >= 0 ? frame : steps.length - 1;
}

function frameName(step, { stepsPerEpoch }) {
  if (step === null) return "after training";
  if (step === 0) return "step 0 · before training";
  return `step ${amount(step)}${stepsPerEpoch ? ` · epoch ${number(step / stepsPerEpoch, 2)}` : ""}`;
}

export const snapshotsHint = () =>
  note("This is the trained network. To move through training, keep snapshots: ", h("code", 'nnp.train(..., snapshots="log")'));

/** @type {{ view: string, timer: number } | null} The film that is playing. It goes on when its view is drawn again. */
let playing = null;

/** A slider that calls `show(frame)`, with a button that plays the frames. */
export function scrubber(steps, config, show) {
  const when = h("output");
  const slider = h("input", { type: "range", min: 0, max: steps.length - 1, value: chosenFrame(steps), key: "step", "aria-label": "Training step", oninput: moved, onchange: rest });
  const button = h("button.action", { type: "button", key: "play", onclick: () => (playing ? rest() : advance()) });
  function name() {
    when.textContent = frameName(steps[slider.valueAsNumber], config);
    slider.setAttribute("aria-valuetext", when.textContent);
  }
  function moved() {
    name();
    show(slider.valueAsNumber);
  }
  function setPlaying(goesOn) {
    clearTimeout(playing?.timer);
    playing = goesOn ? { view: state.view, timer: setTimeout(advance, clamp(5000 / steps.length, 140, 600)) } : null;
    button.textContent = goesOn ? "Pause" : "Play";
  }
  function rest() {
    setPlaying(false);
    remember({ step: steps[slider.valueAsNumber] });
  }
  function advance() {
    if (!slider.isConnected || (playing && playing.view !== state.view)) return setPlaying(false);
    slider.valueAsNumber = (slider.valueAsNumber + 1) % steps.length;
    moved();
    rest();
    setPlaying(slider.valueAsNumber < steps.length - 1);
  }
  name();
  setPlaying(playing !== null && playing.view === state.view);
  return h("div.scrubber", button, slider, when);
}
