// The frame around the views: their tabs, the pickers, the theme, and drawing the current one.

import { load } from "../shared/blocks.js";
import { drawFitted } from "../shared/charts.js";
import { fill, h } from "../shared/elements.js";
import { amount, plural, sum } from "../shared/numbers.js";
import { themeSwitch } from "../shared/theme.js";
import { closePanel } from "./controls.js";
import { bestRemark, solves, testExamples } from "./metrics.js";
import { address, go, index, readAddress, selection, state } from "./state.js";
import { agreementView } from "./view-agreement.js";
import { boundaryView } from "./view-boundary.js";
import { confusionView } from "./view-confusion.js";
import { errorsView } from "./view-errors.js";
import { headsView } from "./view-heads.js";
import { positionsView } from "./view-positions.js";
import { sweepView } from "./view-sweep.js";
import { trainingView } from "./view-training.js";
import { tryView } from "./view-try.js";
import { unitsView } from "./view-units.js";

let renderings = 0;

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

function views() {
  const any = (test) => index.configurations.some((config) => config.fitsData && test(config));
  const canAnswer = any((config) => config.diverged.includes(0));
  const canRun = any((config) => config.isRunnable && config.embedded.length);
  return [
    ["sweep", "Sweep", sweepView],
    index.configurations.some((config) => config.hasHeads) && ["heads", "Heads", headsView],
    index.configurations.some((config) => config.hasPositions) && ["positions", "Loss by position", positionsView],
    index.plane && any((config) => config.embedded.length) && ["boundary", index.classes ? "Boundary" : "Surface", boundaryView],
    any((config) => config.filmed.length) && ["training", "Training", trainingView],
    any((config) => config.hasUnits) && ["units", "Units", unitsView],
    canAnswer && (index.classes ? ["confusion", "Confusion", confusionView] : ["errors", "Errors", errorsView]),
    index.classes && any((c) => c.seeds.length - sum(c.diverged) > 1) && ["agreement", "Agreement", agreementView],
    canRun && !index.plane && ["run", "Try it", tryView],
  ].filter(Boolean);
}

async function render(asked) {
  readAddress();
  const focus = asked ?? document.activeElement?.getAttribute("data-key");
  const turn = ++renderings;
  const main = byId("view");
  main.setAttribute("aria-busy", "true");
  const chosen = selection();
  const [name, , view] = views().find(([each]) => each === state.view) ?? views()[0];
  const content = await view(chosen);
  if (turn !== renderings) return;

  const scrolled = [...main.querySelectorAll(".scroll")].map((each) => [each.scrollLeft, each.scrollTop]);
  fill(main, content);
  drawFitted(main);
  if (main.dataset.view === name) for (const [i, each] of main.querySelectorAll(".scroll").entries()) each.scrollTo(...(scrolled[i] ?? [0, 0]));
  else scrollTo(0, Math.min(scrollY, byId("header").offsetHeight));
  main.dataset.view = name;
  showControls(name, chosen);
  if (focus) {
    const target = document.querySelector(`[data-key="${CSS.escape(focus)}"]`) ?? main.querySelector(".panel:not(.hint), .scatter [tabindex]");
    target?.focus({ preventScroll: true });
    if (asked) target?.scrollIntoView({ block: asked === "calculation" ? "start" : "nearest" });
  }
  revealSelection(main);
  main.setAttribute("aria-busy", "false");
}

/** Scrolls a table to its chosen row, and on a phone the page until the details' sheet no longer covers what opened it. */
function revealSelection(main) {
  for (const chosen of main.querySelectorAll("tr.chosen")) {
    const box = chosen.closest(".scroll");
    const isShown = chosen.offsetTop >= box.scrollTop + chosen.offsetHeight && chosen.offsetTop + chosen.offsetHeight <= box.scrollTop + box.clientHeight;
    if (!isShown) box.scrollTop = chosen.offsetTop - box.clientHeight / 2;
  }
  const sheet = main.querySelector(".panel:not(.hint)");
  if (sheet && getComputedStyle(sheet).position === "fixed") {
    main.querySelector('.stack :is(.tile, .cell, .pair-row, .link)[aria-pressed="true"], .scatter .ring.chosen')?.scrollIntoView({ block: "nearest" });
  }
}

/** The tabs and pickers are kept and updated, so that an open list is not taken from the user. */
function showControls(current, { at, config, seed }) {
  for (const link of byId("views").children) {
    link.href = address({ view: link.dataset.view, example: null, step: null });
    link.setAttribute("aria-current", link.dataset.view === current && "page");
  }
  byId("pick-config").value = at;
  const listed = (each) => config.seeds.length <= 300 || each === seed || config.embedded.includes(each);
  function remark(i) {
    if (config.diverged[i]) return " (diverged)";
    const remarks = [config.blownUp[i] && "blew up", solves(config, i) === false && "fails", config.fitsData && !config.embedded.includes(config.seeds[i]) && "no weights",
      current === "training" && config.filmed.includes(config.seeds[i]) && "film"].filter(Boolean);
    return remarks.length ? ` (${remarks.join(", ")})` : "";
  }
  const seeds = fill(
    byId("pick-seed"),
    h("option", { value: "all" }, "All seeds"),
    Array.from(config.seeds, (each, i) => listed(each) && h("option", { value: each }, `Seed ${each}${remark(i)}`)),
  );
  seeds.value = seed ?? "all";
}

function buildFrame() {
  const { configurations, environment } = index;
  const total = (count) => sum(configurations.map(count));
  const [networks, diverged] = [total((c) => c.seeds.length), total((c) => sum(c.diverged))];
  const embedded = total((c) => c.embedded.length);
  fill(byId("summary"), [
    plural(networks, "network"),
    plural(configurations.length, "configuration"),
    diverged && `${amount(diverged)} diverged`,
    index.task + (index.targets ? ` on ${index.targets.length > 3 ? plural(index.targets.length, "target") : index.targets.join(", ")}` : ""),
    testExamples(),
  ].filter(Boolean).join(" · "));
  fill(byId("views"), views().map(([name, label]) => h("a", { "data-view": name }, label)));

  const list = (name, label, options) =>
    h("select", { id: `pick-${name}`, "aria-label": label, onchange: (event) => go({ [name]: event.target.value, unit: null, head: null }) }, options);
  fill(
    byId("pickers"),
    list("config", "Configuration", configurations.map((c, at) => h("option", { value: at }, c.name, bestRemark(at) && " (best)"))),
    list("seed", "Seed"),
  );
  const versions = Object.entries(environment.versions ?? {}).map((entry) => entry.join(" "));
  fill(
    byId("footer"),
    (index.classes || index.targets) && embedded < networks - diverged && h("p", { id: "selection" },
      `This page holds the weights of ${amount(embedded)} of the ${plural(networks, "network")}: the first seeds of `,
      "each configuration, as far as there is room. ",
      index.hasEverySeedsAnswers ? `Every seed has its scores and its ${index.classes ? "confusion counts" : "errors"}.` : "Every seed has its scores."),
    h("p", `Written by nnprobe ${index.version}.`,
      environment.device && ` Trained on ${environment.device.count} × ${environment.device.kind} with ${versions.join(", ")}.`),
  );
}

async function start() {
  themeSwitch(byId("theme"), () => index.configurations && render());
  Object.assign(index, await load("index"));
  buildFrame();
  addEventListener("hashchange", (event) => render(event instanceof CustomEvent ? event.detail : null));
  addEventListener("keydown", (event) => event.key === "Escape" && closePanel());
  render();
}

start();
