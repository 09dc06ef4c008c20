// The frame around the views: their tabs, the pickers, the theme, and drawing the current one.

let renderings = 0;

function views() {
  const any = (test) => index.configurations.some((config) => config.fitsData && test(config));
  const canAnswer = any((config) => config.diverged.includes(0));
  const canRun = any((config) => config.isRunnable && config.embedded.length);
  return [
    ["sweep", "Sweep", sweepView],
    index.plane && any((config) => config.embedded.length) && ["boundary", index.classes ? "Boundary" : "Surface", boundaryView],
    any((config) => config.filmed.length) && ["training", "Training", trainingView],
    any((config) => config.hasUnits) && ["units", "Units", unitsView],
    canAnswer && (index.classes ? ["confusion", "Confusion", confusionView] : ["errors", "Errors", errorsView]),
    index.classes && any((c) => c.seeds.length - sum(c.diverged) > 1) && ["agreement", "Agreement", agreementView],
    canRun && !index.plane && ["run", "Try it", tryView],
  ].filter(Boolean);
}

async function render(focus = document.activeElement?.dataset?.key) {
  const turn = ++renderings;
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", true);
  const chosen = selection();
  const [name, , view] = views().find(([each]) => each === state.view) ?? views()[0];
  const content = await view(chosen);
  if (turn !== renderings) return;

  const scrolled = [...main.querySelectorAll(".scroll")].map((each) => [each.scrollLeft, each.scrollTop]);
  fill(main, content);
  drawFitted(main);
  if (main.dataset.view === name) main.querySelectorAll(".scroll").forEach((each, i) => each.scrollTo(...(scrolled[i] ?? [0, 0])));
  else scrollTo(0, Math.min(scrollY, document.querySelector("header").offsetHeight));
  main.dataset.view = name;
  showControls(name, chosen);
  if (focus) {
    const target = document.querySelector(`[data-key="${CSS.escape(focus)}"]`) ?? main.querySelector(".panel:not(.hint)");
    target?.focus({ preventScroll: true });
  }
  revealSelection(main);
  main.setAttribute("aria-busy", false);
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
    main.querySelector('.stack :is(.tile, .cell, .pair-row, .link)[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" });
  }
}

/** The tabs and pickers are kept and updated, so that an open list is not taken from the user. */
function showControls(current, { at, config, seed }) {
  for (const link of document.querySelectorAll("#views a")) {
    link.href = address({ view: link.dataset.view, example: null, step: null });
    link.setAttribute("aria-current", link.dataset.view === current && "page");
  }
  document.getElementById("pick-config").value = at;
  const listed = (each) => config.seeds.length <= 300 || each === seed || config.embedded.includes(each);
  function remark(i) {
    if (config.diverged[i]) return " (diverged)";
    const remarks = [solves(config, i) === false && "fails", !config.embedded.includes(config.seeds[i]) && "no weights"].filter(Boolean);
    return remarks.length ? ` (${remarks.join(", ")})` : "";
  }
  const seeds = fill(
    document.getElementById("pick-seed"),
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
  fill(document.getElementById("summary"), [
    plural(networks, "network"),
    plural(configurations.length, "configuration"),
    diverged && `${amount(diverged)} diverged`,
    index.classes ? `${amount(index.classes.length)} classes`
      : `regression on ${index.targets.length > 3 ? plural(index.targets.length, "target") : index.targets.join(", ")}`,
    testExamples(),
  ].filter(Boolean).join(" · "));
  fill(document.getElementById("views"), views().map(([name, label]) => h("a", { "data-view": name }, label)));

  const list = (name, label, options) =>
    h("select", { id: `pick-${name}`, "aria-label": label, onchange: (event) => go({ [name]: event.target.value, unit: null }) }, options);
  fill(
    document.getElementById("pickers"),
    list("config", "Configuration", configurations.map((c, at) => h("option", { value: at }, c.name, bestRemark(at) && " (best)"))),
    list("seed", "Seed"),
  );
  const versions = Object.entries(environment.versions ?? {}).map((entry) => entry.join(" "));
  fill(
    document.querySelector("footer"),
    embedded < networks - diverged && h("p", { id: "selection" },
      `This page holds the weights of ${amount(embedded)} of the ${plural(networks, "network")}: the first seeds of `,
      "each configuration, as far as there is room. ",
      index.hasEverySeedsAnswers ? `Every seed has its scores and its ${index.classes ? "confusion counts" : "errors"}.` : "Every seed has its scores."),
    h("p", `Written by nnprobe ${index.version}.`,
      environment.device && ` Trained on ${environment.device.count} × ${environment.device.kind} with ${versions.join(", ")}.`),
  );
}

function buildThemes() {
  const button = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (state.theme ? state.theme === "dark" : prefersDark.matches);
  button.addEventListener("click", () => {
    remember({ theme: isDark() ? "light" : "dark" });
    show();
  });
  function show() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
    if (index) render();
  }
  prefersDark.addEventListener("change", show);
  return show;
}

async function start() {
  readAddress();
  const show = buildThemes();
  show();
  index = await load("index");
  buildFrame();
  addEventListener("hashchange", () => {
    readAddress();
    show();
  });
  addEventListener("keydown", (event) => event.key === "Escape" && closePanel());
  show();
}
