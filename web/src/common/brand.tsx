export function Brand() {
  return (
    <h1 class="brand">
      <svg viewBox="0 0 20 20" aria-hidden="true">
        <rect x="1" y="14" width="18" height="5" rx="1.2" fill="#e2502c" />
        <rect x="3" y="7.5" width="12" height="5" rx="1.2" fill="#f28a30" />
        <rect x="7" y="1" width="5" height="5" rx="1.2" fill="#f7bd3e" />
      </svg>
      Smolder
    </h1>
  );
}
