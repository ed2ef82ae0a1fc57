// What the route `timeline` answers. Times are nanoseconds from the profile's start.

export interface Span {
  from: number;
  to: number;
}

export interface Activity {
  /** A kind of frame, "library", "gc", or what was waited for. */
  name: string;
  waits: boolean;
  total: number;
}

/** A region or a marker; or several that are too narrow to tell apart. */
export interface Badge extends Span {
  /** A place in `names`. */
  name: number;
  count: number;
  mixed?: boolean;
}

export interface Lane {
  pid?: number;
  tid?: number;
  process: string;
  thread: string;
  /** The selector that keeps just its samples. */
  where: string;
  running: number;
  waiting: number;
  activities: (Activity & { percents: number[] })[];
  /** By column: a place in `names`. */
  functions: number[];
  /** A row for each depth. */
  regions: Badge[][];
  deeper_regions: number;
  markers: Badge[];
}

export interface Timeline extends Span {
  duration: number;
  /** How many columns. It is 0 if no sample has a time. */
  width: number;
  untimed: number;
  activities: Activity[];
  lanes: Lane[];
  omitted: { lanes: number; running: number; waiting: number };
  /** Of threads that no longer had ids. */
  exiting: { running: number; waiting: number };
  names: string[];
}
