// Just enough of the selectors' grammar to edit one. The server parses them, and explains faults.

export function quote(value: string): string {
  const escapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  return `"${value.replace(/["\\\n\r\t]/g, (character) => escapes[character] ?? `\\${character}`)}"`;
}

function withoutBraces(selector: string): string {
  return /^\s*\{(.*)\}\s*$/s.exec(selector)?.[1] ?? selector;
}

/** Splits at the commas outside quotes. Joined by commas, the pieces are the text again. */
export function splitMatchers(text: string): string[] {
  const pieces = [];
  let [start, closer] = [0, ""];
  for (let i = 0; i < text.length; i++) {
    const character = text.charAt(i);
    if (closer) {
      if (character === closer) closer = "";
      else if (character === "\\" && closer !== "`") i++;
    } else if ("\"'`".includes(character)) {
      closer = character;
    } else if (character === ",") {
      pieces.push(text.slice(start, i));
      start = i + 1;
    }
  }
  return [...pieces, text.slice(start)];
}

export function matchersOf(selector: string): string[] {
  return splitMatchers(withoutBraces(selector))
    .map((matcher) => matcher.trim())
    .filter(Boolean);
}

function unescaped(escape: string): string {
  return escape === "\\'" ? "'" : (JSON.parse(`"${escape}"`) as string);
}

/** Reads a matcher that may be half typed. `operator` is "" until the key has ended. */
export function readMatcher(matcher: string): { key: string; operator: string; value: string } {
  const [, key = "", operator = "", rest = ""] =
    /^[\s{]*([^=!\s]*)\s*(=~|!~|!=|=)?\s*(.*?)[\s}]*$/s.exec(matcher) ?? [];
  const quoted = /^(["'`])(.*?)\1?$/s.exec(rest);
  const value = quoted?.[1] === "`" ? quoted[2] : quoted?.[2]?.replace(/\\["'\\nrt]/g, unescaped);
  return { key, operator, value: value ?? rest };
}

/** The one value that the selector asks that label to have, if it does. */
export function labelValue(selector: string, key: string): string | undefined {
  return matchersOf(selector)
    .map(readMatcher)
    .find((matcher) => matcher.key === key && matcher.operator === "=")?.value;
}

/** Replaces whatever it asks of that label. Without a value, it then asks nothing of it. */
export function withLabel(selector: string, key: string, value?: string): string {
  const others = matchersOf(selector).filter((matcher) => readMatcher(matcher).key !== key);
  return [...others, ...(value === undefined ? [] : [`${key}=${quote(value)}`])].join(", ");
}

/** A regular expression for this text and no other. */
export function literalPattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
