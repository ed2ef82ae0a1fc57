// What the server's routes answer. docs/openapi.yaml has the whole of each. Times are Unix seconds.

import type { Tree, Waits } from "../flame/tree";

export interface About {
  version: string;
  mode: "serve" | "view";
  now: number;
  keys: boolean;
  role: string | null;
  max_upload_size: number;
  has_source: boolean;
  first_seen: number | null;
  last_seen: number | null;
  default_types: Record<string, string>;
  /** The files whose samples have times. */
  timelines: string[];
}

interface Measure {
  type: string;
  unit: string;
}

export interface Service {
  name: string;
  types: string[];
  cpu: number;
  last_seen: number;
}

export interface ServiceSummary extends Measure {
  name: string;
  total: number;
  is_level: boolean;
  languages: string[];
  hosts: string[];
  host_count: number;
  versions: string[];
  version_count: number;
  last_seen: number;
  points: (number | null)[];
}

export interface Overview {
  from: number;
  to: number;
  step: number;
  cpu: number;
  services: ServiceSummary[];
  omitted: number;
}

/** `from` and `to` are its latest hour with data. */
export interface Version {
  name: string;
  from: number;
  to: number;
}

export interface Volume extends Measure {
  labels?: { name: string; values: number }[];
  values?: { name: string; total: number }[];
}

export interface Info extends Measure {
  labels: { key: string; count: number; values: { value: string; total: number }[] }[];
}

export interface Frame {
  name: string;
  kind: string;
  module: string;
  /** Those in its self; in a comparison, how they changed. */
  waits?: Waits;
}

/** One perf event's count over another's. */
export interface Ratio {
  heading: string;
  kind: "plain" | "share" | "per_thousand";
  over: string;
  under: string;
  value: number | null;
}

export interface Top extends Measure {
  total: number;
  omitted: number;
  ratios?: Ratio[];
  functions: (Frame & {
    file: string;
    self: number;
    total: number;
    ratios?: { self: number | null; total: number | null }[];
  })[];
}

export interface Spans extends Measure {
  total: number;
  by: "span" | "trace" | "name";
  outside: number;
  omitted: number;
  spans: { span_id?: string; trace_id?: string; name: string; total: number; waiting?: number }[];
}

export interface Series extends Measure {
  from: number;
  to: number;
  step: number;
  is_level: boolean;
  group_by?: string;
  series: {
    name: string;
    /** How many smaller groups it stands for. */
    others?: number;
    points: { time: number; value: number; self?: number; duration: number }[];
  }[];
}

interface AboutFunction extends Measure {
  total: number;
  function: { name: string; exact: boolean; self: number; total: number };
}

export interface Sandwich extends AboutFunction {
  callers: Tree;
  callees: Tree;
}

export interface Line {
  file: string;
  line: number;
  self: number;
  total: number;
  source?: string;
  waits?: Waits;
}

export interface Lines extends AboutFunction {
  has_lines: boolean;
  stale_source?: boolean;
  cut_source?: boolean;
  /** For each recorded path, where its source was found. */
  read_from?: Record<string, string>;
  lines: Line[];
}

export interface Change {
  base: number;
  new: number;
  change: number;
  /** Of BASE's total; null if that is 0. */
  share: number | null;
  noise: boolean;
}

export type Normalization = "none" | "rate" | "share";

export interface Comparison extends Measure {
  normalize: Normalization;
  /** What a rate is per. */
  per?: string;
  total: Change;
  notes: string[];
}

export interface Changes extends Comparison {
  omitted: number;
  functions: (Frame & { self: Change; total: Change })[];
}

export interface Check extends Comparison {
  passed: boolean;
  threshold: number;
  sensitivity: number;
  uniform: boolean;
  regressions: { name: string; total: Change; waits?: Waits }[];
}

export interface Release {
  name: string;
  type: string;
  base: { version: string; from: number; to: number };
  new: { version: string; from: number; to: number };
  check?: Check;
  /** It failed, but the version's first hour passes. */
  began_later?: boolean;
  error?: string;
}

export interface Regressions {
  services: Release[];
  single_version: number;
  omitted: number;
}
