// The light and the dark theme.

/**
 * Makes `button` switch the theme, which follows the system's until then. `changed` is called after each change.
 * The choice lasts through a reload, and is no step in the history.
 * @param {HTMLElement} button
 * @param {() => void} changed
 */
export function themeSwitch(button, changed) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  let chosen = history.state?.theme ?? new URLSearchParams(location.hash.slice(1)).get("theme");
  const isDark = () => (chosen ? chosen === "dark" : prefersDark.matches);
  function show() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
  }
  button.addEventListener("click", () => {
    chosen = isDark() ? "light" : "dark";
    show();
    changed();
  });
  prefersDark.addEventListener("change", () => {
    show();
    changed();
  });
  addEventListener("beforeunload", () => chosen && history.replaceState({ ...history.state, theme: chosen }, ""));
  show();
}
