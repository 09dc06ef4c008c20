// The page's frame: the bar, the link, dropped files, and drawing each frame of the worker.

import { drawFitted } from "../shared/charts.js";
import { fill, h } from "../shared/elements.js";
import { themeSwitch } from "../shared/theme.js";
import { App } from "./app.js";
import { lessonSettings } from "./lessons.js";
import { fragmentOf, readFragment, DEFAULTS } from "./settings.js";
import { keepingFocus, tell } from "./views/controls.js";
import { curvesCard } from "./views/curves.js";
import { dataCard, openFile } from "./views/data.js";
import { digitsStage } from "./views/digits.js";
import { planeStage } from "./views/plane.js";
import { learningCard, lessonCard, sharingCard } from "./views/sidebar.js";
import { transport } from "./views/transport.js";

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Starts from the settings in the address, and says which of them could not be used. @param {App} app */
function followLink(app) {
  const { given, refused } = readFragment(location.hash.slice(1));
  const lacksFile = given.data === "table" && !app.table;
  // A link that names its data is complete. One that names only a lesson gets that lesson's preset.
  const settings = { ...(given.data ? DEFAULTS : lessonSettings(given.lesson ?? (Object.keys(given).length ? 0 : 1))), ...given };
  app.change({ ...settings, data: lacksFile ? DEFAULTS.data : settings.data }, { isReset: true });
  if (given.guess?.length && !app.settings.guess.length) refused.push("guess");
  if (lacksFile) tell("This link was made with a CSV file, which links never hold. Drop the file on the page again.");
  else if (refused.length) tell(`Part of this link could not be read, and is left at its usual value: ${refused.join(", ").slice(0, 120)}.`);
}

/** @param {App} app */
function show(app) {
  const bar = transport(app);
  const sharing = sharingCard(app);
  /** @type {{element: HTMLElement, draw: (frame: import("./worker.js").Frame) => void} | null} */
  let stage = null;
  let [isStageStale, isDrawDue, linkTimer] = [true, false, 0];

  function draw() {
    isDrawDue = false;
    const [{ frame }, began] = [app, performance.now()];
    if (frame) {
      if (isStageStale || !stage) {
        const built = (app.settings.data === "digits" ? digitsStage : planeStage)(app, curvesCard(app));
        keepingFocus(() => {
          fill(part("stage"), built.element);
          built.draw(frame);
        });
        [stage, isStageStale] = [built, false];
      } else stage.draw(frame);
      drawFitted(part("stage"));
      bar.draw(frame);
      sharing.draw(frame);
    }
    part("page").ariaBusy = String(!app.isSettled);
    // While they train, drawing takes at most a third of the page's time, so that the controls stay quick.
    setTimeout(() => app.worker.postMessage(null), frame?.isRunning ? 2 * (performance.now() - began) : 0);
  }

  app.onFrame = () => {
    if (!app.isSettled) part("page").ariaBusy = "true";
    if (!isDrawDue) requestAnimationFrame(draw);
    isDrawDue = true;
  };
  app.onChange = (isRebuilt) => {
    isStageStale ||= isRebuilt;
    keepingFocus(() => {
      fill(part("lesson"), lessonCard(app));
      if (!document.querySelector("[data-is-held]")) fill(part("settings"), dataCard(app), learningCard(app));
    });
    clearTimeout(linkTimer); // Browsers limit how often the address may change.
    linkTimer = setTimeout(() => history.replaceState(history.state, "", `#${fragmentOf(app.settings)}`), 200);
  };
  app.worker.onerror = () => tell("Training stopped, because this browser could not run it. Reload the page to start again.");
  fill(part("transport"), bar.element);
  fill(part("sharing"), sharing.element);
  themeSwitch(part("theme"), () => {
    app.onChange(true);
    app.onFrame();
  });

  part("sheet").onclick = () => { part("sheet").ariaExpanded = String(part("sheet").ariaExpanded !== "true"); };
  addEventListener("hashchange", () => followLink(app));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    openFile(app, event.dataTransfer?.files[0]);
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && app.choosePattern(null));
  addEventListener("click", ({ target }) => target instanceof Element && target.matches("html, body, main, .card, .stack, .workbench") && app.choosePattern(null));
  followLink(app);
}

App.open().then(show).catch((error) => {
  fill(part("stage"), h("p.notice", "This browser cannot run the playground. A current Chrome, Edge, Firefox or Safari can."));
  throw error;
});
