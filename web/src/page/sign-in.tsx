// Asking for a key. The URL is left alone, so a shared link leads on to its view.

import { useEffect, useRef, useState } from "preact/hooks";
import { fetchJson, signIn, type Failure } from "../api/client";
import { aboutRoute } from "../api/routes";
import { Brand } from "../common/brand";
import { Switch } from "../controls/pickers";
import { Fault } from "../controls/status";

/** `refusal` is of the key that was in use. */
export function SignIn({ refusal }: { refusal: Failure | undefined }) {
  const [typed, setTyped] = useState("");
  const [keeps, setKeeps] = useState(false);
  const [failure, setFailure] = useState<Pick<Failure, "message"> | undefined>(refusal);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · Smolder";
    input.current?.focus();
  }, []);

  const submit = async () => {
    const key = typed.trim();
    // No header could carry it.
    if (!/^[!-~]+$/.test(key)) {
      setFailure({ message: "a key has only ASCII letters, digits and signs" });
      return;
    }
    const answer = await fetchJson(aboutRoute, { key });
    if ("failure" in answer) setFailure(answer.failure);
    else signIn(key, keeps ? "device" : "tab");
  };
  return (
    <main>
      <form
        class="panel form sign-in"
        onSubmit={(event) => {
          event.preventDefault();
          void submit();
        }}
      >
        <Brand />
        <label class="field">
          Key
          <input
            ref={input}
            required
            type="password"
            autocomplete="current-password"
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <Fault failure={failure} />
        <Switch label="Stay signed in on this device" on={keeps} onChange={setKeeps} />
        <button class="primary">Sign in</button>
        <p class="hint">
          Whoever runs this server can make you a key, with{" "}
          <code>smolder keys create --role read</code>
        </p>
        {!isSecureContext && (
          <p class="hint">
            This connection is not encrypted, so others on the network can read the key.
          </p>
        )}
      </form>
    </main>
  );
}
