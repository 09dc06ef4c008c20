// The slider that moves through a network's snapshots. In `steps`, the trained network is null.

import { h, note } from "../shared/elements.js";
import { amount, clamp, number } from "../shared/numbers.js";
import { numbersIn, remember } from "./state.js";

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

/** A slider that calls `show(frame)`, with a button that plays the frames. */
export function scrubber(steps, config, show) {
  const milliseconds = clamp(5000 / steps.length, 140, 600);
  let timer = 0;
  const when = h("output");
  const slider = h("input", { type: "range", min: 0, max: steps.length - 1, value: chosenFrame(steps), key: "step", "aria-label": "Training step", oninput: moved, onchange: stop });
  const button = h("button.action", { type: "button", key: "play", onclick: () => (timer ? stop() : play()) }, "Play");
  function name() {
    when.textContent = frameName(steps[slider.valueAsNumber], config);
    slider.setAttribute("aria-valuetext", when.textContent);
  }
  function moved() {
    name();
    show(slider.valueAsNumber);
  }
  function stop() {
    clearTimeout(timer);
    timer = 0;
    button.textContent = "Play";
    remember({ step: steps[slider.valueAsNumber] });
  }
  function play() {
    if (!slider.isConnected) return;
    slider.valueAsNumber = (slider.valueAsNumber + 1) % steps.length;
    moved();
    button.textContent = "Pause";
    timer = setTimeout(play, milliseconds);
    if (slider.valueAsNumber === steps.length - 1) stop();
  }
  name();
  return h("div.scrubber", button, slider, when);
}
