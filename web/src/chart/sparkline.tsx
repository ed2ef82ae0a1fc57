const [WIDTH, HEIGHT] = [200, 28];

/** The shape of values over time, from zero to their own largest. A null is a gap, and the last is partial. */
export function Sparkline({ values, label }: { values: (number | null)[]; label: string }) {
  const largest = Math.max(...values.map((value) => value ?? 0)) || 1;
  const width = WIDTH / values.length;
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      {values.map((value, i) => {
        if (value === null) return null;
        const height = Math.max(1, (HEIGHT * value) / largest);
        return (
          <rect
            key={i}
            opacity={i === values.length - 1 ? 0.4 : 1}
            x={i * width}
            y={HEIGHT - height}
            width={0.75 * width}
            height={height}
          />
        );
      })}
    </svg>
  );
}
