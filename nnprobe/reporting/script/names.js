// The names of inputs, outputs and classes.

const words = (name) => name.replaceAll("_", " ");
const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** The names of the output units. A single unit speaks for the second class. */
const outputNames = (count) => index.classes?.slice(-count) ?? index.targets;
const featureName = (at) => index.features?.[at] ?? `${index.isTokens ? "token " : "x"}${at + 1}`;

/** Names of about `most` characters. They get more where they could not be told apart otherwise. */
function shortNames(names, most) {
  if (names.every((name) => name.length <= most)) return names;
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

const MOST_INPUTS_LISTED = 40;

/** A table's row as `[column, value]` pairs. The inputs of a category column become its one word. */
function inputFacts(input) {
  const columns = index.columns ?? range(input.length).map((at) => ({ name: featureName(at), first: at }));
  const listed = columns.slice(0, MOST_INPUTS_LISTED).map(({ name, first, categories }) =>
    [name, categories ? categories.find((_, at) => input[first + at] === 1) ?? "none of the known values" : exact(input[first])]);
  return [...listed, columns.length > listed.length && ["…", `${amount(columns.length - listed.length)} more`]];
}
