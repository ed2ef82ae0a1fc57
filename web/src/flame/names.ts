// Names come from profiled programs: in any script, of any length, with any characters. These make
// them fit to show.

/** In UTF-16 units. No frame or tooltip has room for more. */
const LONGEST_SHOWN = 1000;
/** A longer name is not taken apart. */
const LONGEST_PARSED = 200_000;

const segmenter = new Intl.Segmenter();

/** What a reader takes for single characters, such as a letter with its accents. */
export function graphemesOf(text: string): string[] {
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

/** It keeps both ends. */
function cutMiddle(text: string, longest: number): string {
  if (text.length <= longest) return text;
  const half = longest >> 1;
  const start = graphemesOf(text.slice(0, half)).slice(0, -1);
  const end = graphemesOf(text.slice(-half)).slice(1);
  return [...start, "…", ...end].join("");
}

/** Cuts a long name, and spells out the characters that would break a line or reorder its text. */
export function readable(name: string, longest = LONGEST_SHOWN): string {
  return cutMiddle(name, longest).replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** One step of a qualified name, such as `::push_back` or `.vector`. */
interface Part {
  separator: string;
  text: string;
  /** Stands for its type arguments and parameters. */
  omitted: string;
}

/** Says nothing without the part before it: closures, copies, hashes and file extensions. */
const DEPENDENT =
  /^(\{.*\}|<.*>|operator\(\)|(func|gowrap|deferwrap)?\d+|h[0-9a-f]{16}|0x[0-9a-f]+|c?ctor|cold|isra|part|constprop|llvm|(so|dll|exe|php|[cm]?js|ts|py|rb)\b.*)$/;
const SEPARATOR = /::|[./#\\]/y;
const NAME_FOLLOWS = / \w+(::|[<(])/y;
const OPERATOR = /operator ?(\(\)|new|delete|[^\w\s(]{1,3})/y;

/** The place after the bracket that closes the one at `open`; 0 if none does. */
function afterGroup(name: string, open: number): number {
  for (let at = open, depth = 0; at < name.length; at++) {
    const character = name.charAt(at);
    if ("<([{".includes(character)) depth++;
    else if (">)]}".includes(character) && name[at - 1] !== "-" && --depth === 0) return at + 1;
  }
  return 0;
}

function partsOf(name: string): Part[] {
  let part: Part = { separator: "", text: "", omitted: "" };
  const parts = [part];
  const matchAt = (pattern: RegExp, at: number) => {
    pattern.lastIndex = at;
    return pattern.exec(name)?.[0];
  };
  for (let at = 0; at < name.length;) {
    const character = name.charAt(at);
    const separator = part.text && matchAt(SEPARATOR, at);
    if (separator) {
      parts.push((part = { separator, text: "", omitted: "" }));
      at += separator.length;
    } else if ("<([{".includes(character)) {
      const end = afterGroup(name, at) || name.length;
      const group = name.slice(at, end);
      if (part.text && "<(".includes(character))
        part.omitted += group.length < 3 ? group : `${character}…${character === "<" ? ">" : ")"}`;
      else if (!part.text || character === "{") part.text += group;
      else part.omitted += "[…]";
      at = end;
    } else {
      const text = (character === "o" && matchAt(OPERATOR, at)) || character;
      // A space ends a return type, or begins a qualifier such as " const".
      if (text === " " && matchAt(NAME_FOLLOWS, at))
        parts.push((part = { separator: text, text: "", omitted: "" }));
      else if (part.omitted) part.omitted += text;
      else part.text += text;
      at += text.length;
    }
  }
  return parts;
}

/** Rust's `<Type as Trait>::method` is known by its type. */
function withoutTrait(name: string): string {
  const end = name.startsWith("<") ? afterGroup(name, 0) : 0;
  if (end === 0 || !name.startsWith("::", end)) return name;
  const [type = ""] = name.slice(1, end - 1).split(" as ");
  const isWhole = type.split("<").length === type.replaceAll("->", "").split(">").length;
  return (isWhole ? type : `${type.split("<")[0] ?? ""}<…>`) + name.slice(end);
}

/**
 * Ever shorter forms of a name: without its arguments, then without its qualifiers, one at a time.
 * The last is the function's own name, which has nothing to mark it as shortened.
 */
export function shorterForms(name: string): string[] {
  // An address in a file has no qualifiers, though the file's name may have dots.
  if (name.length > LONGEST_PARSED || /\+0x[0-9a-f]+$/.test(name)) return [readable(name)];
  const parts = partsOf(withoutTrait(name));
  const from = (first: number) =>
    parts
      .slice(first)
      .map(({ separator, text }, i) => (i > 0 ? separator : "") + text)
      .join("");
  const isDependent = (at: number) => !parts[at]?.text || DEPENDENT.test(parts[at].text);
  let own = parts.length - 1;
  while (own > 0 && isDependent(own)) own--;

  const forms = [parts.map(({ separator, text, omitted }) => separator + text + omitted).join("")];
  for (let first = Math.max(1, own - 5); first <= own; first++)
    if (!isDependent(first)) forms.push(`…${from(first)}`);
  return [...forms, from(own)].map((form) => readable(form));
}
