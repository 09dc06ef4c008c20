// Names as they are shown.

/** @type {(name: string) => string} */
export const words = (name) => name.replaceAll("_", " ");

/** @type {(text: string) => string} */
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/**
 * Names of about `most` characters. They get more where they could not be told apart otherwise.
 * @type {(names: string[], most: number) => string[]}
 */
export function shortNames(names, most) {
  if (names.every((name) => name.length <= most)) return names;
  /** @type {(name: string, tail: number) => string} */
  function cut(name, tail) {
    const letters = [...name];
    return letters.length <= most ? name : [...letters.slice(0, most - 1 - tail), "…", ...letters.slice(letters.length - tail)].join("");
  }
  const firstWords = names[0].split(/(?<=[ _:/-])/);
  const shared = firstWords.map((_, count) => firstWords.slice(0, count).join("")).findLast((start) => names.every((name) => name.startsWith(start)));
  const endings = names.map((name) => cut(shared ? `…${name.slice(shared.length)}` : name, 0));
  const [heads, ...middles] = [0, Math.floor(most / 2), most - 4].map((tail) => names.map((name) => cut(name, tail)));
  const attempts = [heads, endings, ...middles];
  return attempts.find((short) => new Set(short).size === new Set(names).size) ?? shortNames(names, most + 4);
}
