// A field for a selector, which completes keys and values, and says what is wrong beneath itself.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fetchJson, type Failure } from "../api/client";
import { useRequest } from "../api/request";
import { selectorTrialRoute, type Scope } from "../api/routes";
import { literalPattern, quote, readMatcher, splitMatchers } from "../api/selector";
import { Icon, IconButton } from "./icon";
import { Fault } from "./status";
import { useSuggestions, type LabelKind } from "./suggestions";

interface Props {
  label: string;
  placeholder: string;
  kind: LabelKind;
  scope: Scope;
  value: string;
  onChange: (selector: string) => void;
}

const SHOWN_SUGGESTIONS = 50;

/** The matcher that the caret is in, and those around it. */
function splitAt(text: string, caret: number) {
  const pieces = splitMatchers(text);
  const index = splitMatchers(text.slice(0, caret)).length - 1;
  const tidy = (matchers: string[]) => matchers.map((piece) => piece.trim()).filter(Boolean);
  return {
    before: tidy(pieces.slice(0, index)),
    current: readMatcher(pieces[index] ?? ""),
    /** Its value is closed, so nothing is being typed in it. */
    isWhole: /[=~]\s*(["'`]).*\1[\s}]*$/s.test(pieces[index] ?? ""),
    after: tidy(pieces.slice(index + 1)),
  };
}

/** The server names the parameter that it was sent, which the user never saw. */
function ownWords(failure: Failure | undefined) {
  return failure && { message: failure.message.replace(/^query: /, "") };
}

export function SelectorField({ label, placeholder, kind, scope, value, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  const [draft, setDraft] = useState({ text: value, caret: value.length });
  const [open, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const [refusal, setRefusal] = useState<Failure>();
  // A link may bring a bad one too.
  const trial = useRequest(value ? selectorTrialRoute(value) : undefined);
  const failure =
    refusal ?? (draft.text === value && trial.failure?.status === 400 ? trial.failure : undefined);

  const edit = (text: string, caret = text.length) => {
    setDraft({ text, caret });
    setActive(-1);
    setRefusal(undefined);
  };
  useLayoutEffect(() => edit(value), [value]);
  useLayoutEffect(() => {
    const field = input.current;
    if (field === document.activeElement && field?.selectionStart === field?.selectionEnd)
      field?.setSelectionRange(draft.caret, draft.caret);
  }, [draft]);
  useLayoutEffect(() => {
    document.getElementById(`${listId}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [listId, active]);

  const { before, current, isWhole, after } = splitAt(draft.text, draft.caret);
  const key = current.operator ? current.key : undefined;
  const others = kind === "series" ? { ...scope, labels: [...before, ...after].join(",") } : scope;
  const offered = useSuggestions(kind, open ? others : undefined, key);
  const typed = (key === undefined ? current.key : isWhole ? "" : current.value).toLowerCase();
  const matching = offered?.filter(({ text }) => text.toLowerCase().includes(typed));
  const shown = matching?.slice(0, SHOWN_SUGGESTIONS) ?? [];

  const commit = async (text: string) => {
    setOpen(false);
    const selector = text.trim().replace(/,$/, "");
    const answer = selector ? await fetchJson(selectorTrialRoute(selector)) : { data: undefined };
    if ("failure" in answer && answer.failure.status === 400) setRefusal(answer.failure);
    else onChange(selector);
  };
  const choose = (choice: string) => {
    const { operator } = current;
    const exact = operator.endsWith("~") ? literalPattern(choice) : choice;
    const matcher = key === undefined ? `${choice}=` : key + operator + quote(exact);
    const head = [...before, matcher].join(", ").replace(/^\{/, "");
    const text = [head, ...after].join(", ").replace(/\}$/, "");
    edit(text, head.length);
    if (key !== undefined) void commit(text);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const choice = open ? shown[active] : undefined;
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const down = event.key === "ArrowDown";
      setActive(down ? (active + 1) % shown.length || 0 : (active > 0 ? active : shown.length) - 1);
      setOpen(true);
    } else if (choice && (event.key === "Enter" || event.key === "Tab")) choose(choice.text);
    else if (event.key === "Enter") void commit(draft.text);
    else if (event.key === "Escape" && open) setOpen(false);
    else if (event.key === "Escape" && draft.text !== value) edit(value);
    else return;
    event.preventDefault();
  };

  return (
    <div class="selector-field">
      <Icon name="filter" />
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-expanded={open}
        aria-controls={listId}
        aria-autocomplete="list"
        aria-activedescendant={open && shown[active] ? `${listId}-${active}` : undefined}
        aria-invalid={failure !== undefined}
        autocomplete="off"
        spellcheck={false}
        placeholder={placeholder}
        value={draft.text}
        onInput={({ currentTarget }) => {
          edit(currentTarget.value, currentTarget.selectionStart ?? undefined);
          setOpen(true);
        }}
        onClick={({ currentTarget }) => {
          edit(currentTarget.value, currentTarget.selectionStart ?? undefined);
          setOpen(true);
        }}
        onKeyDown={onKeyDown}
        onBlur={() => {
          // What the field shows must be what the view shows, or be marked as wrong.
          if (draft.text !== value) void commit(draft.text);
          else setOpen(false);
        }}
      />
      {draft.text && (
        <IconButton
          icon="close"
          label="Clear"
          onClick={() => {
            edit("");
            onChange("");
          }}
        />
      )}
      {open && matching && (
        <ul
          id={listId}
          class="dropdown"
          role="listbox"
          tabIndex={-1}
          onMouseDown={(event) => event.preventDefault()}
        >
          {shown.map(({ text, note }, i) => (
            <li
              key={text}
              id={`${listId}-${i}`}
              role="option"
              aria-selected={i === active}
              onClick={() => choose(text)}
            >
              <bdi class="cut">{text}</bdi>
              <span class="muted">{note}</span>
            </li>
          ))}
          {shown.length === 0 && (
            <li class="muted">No {key === undefined ? "label" : "value"} here matches</li>
          )}
          {matching.length > shown.length && (
            <li class="muted">{matching.length - shown.length} more; type to narrow them</li>
          )}
        </ul>
      )}
      {!(open && matching) && <Fault failure={ownWords(failure)} />}
    </div>
  );
}
