// Calls the querier with Connect's own client, and prints the answers as JSON.
// Arguments: the server's URL, "binary" or "json", and a list of [method, request] in JSON.
import { MethodKind, ScalarType, proto3 } from "@bufbuild/protobuf";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";

const { STRING, INT64, UINT64, DOUBLE } = ScalarType;
let types = 0;

// Fields are `name: [number, type]`, and a list's type is in brackets.
function message(fields) {
  const describe = ([name, [no, type]]) => {
    const T = Array.isArray(type) ? type[0] : type;
    const kind = typeof T === "number" ? "scalar" : T.findName ? "enum" : "message";
    return { no, name, kind, T, repeated: Array.isArray(type) };
  };
  return proto3.makeMessageType(`Message${types++}`, Object.entries(fields).map(describe));
}

function choice(prefix, names) {
  return proto3.makeEnumType(
    prefix,
    names.map((name, no) => ({ no, name: `${prefix}_${name}` })),
  );
}

const range = (first) => ({ start: [first, INT64], end: [first + 1, INT64] });
const selection = { profile_typeID: [1, STRING], label_selector: [2, STRING] };
const labels = [1, [message({ name: [1, STRING], value: [2, STRING] })]];
const names = { names: [1, [STRING]] };
const stacks = {
  flamegraph: [
    1,
    message({
      ...names,
      levels: [2, [message({ values: [1, [INT64]] })]],
      total: [3, INT64],
      max_self: [4, INT64],
    }),
  ],
};
const profileType = message({
  ID: [1, STRING],
  name: [2, STRING],
  sample_type: [4, STRING],
  sample_unit: [5, STRING],
  period_type: [6, STRING],
  period_unit: [7, STRING],
});
const point = message({ value: [1, DOUBLE], timestamp: [2, INT64] });

const methods = {
  ProfileTypes: [range(1), { profile_types: [1, [profileType]] }],
  LabelNames: [{ matchers: [1, [STRING]], ...range(2) }, names],
  LabelValues: [{ name: [1, STRING], matchers: [2, [STRING]], ...range(3) }, names],
  Series: [
    { matchers: [1, [STRING]], label_names: [2, [STRING]], ...range(3) },
    { labels_set: [2, [message({ labels })]] },
  ],
  SelectSeries: [
    {
      ...selection,
      ...range(3),
      group_by: [5, [STRING]],
      step: [6, DOUBLE],
      aggregation: [7, choice("TIME_SERIES_AGGREGATION_TYPE", ["SUM", "AVERAGE"])],
      limit: [9, INT64],
    },
    { series: [1, [message({ labels, points: [2, [point]] })]] },
  ],
  SelectMergeStacktraces: [
    {
      ...selection,
      ...range(3),
      max_nodes: [5, INT64],
      format: [6, choice("PROFILE_FORMAT", ["UNSPECIFIED", "FLAMEGRAPH", "TREE"])],
      stack_trace_selector: [7, message({ call_site: [1, [message({ name: [1, STRING] })]] })],
    },
    stacks,
  ],
  SelectMergeSpanProfile: [{ ...selection, span_selector: [3, [STRING]], ...range(4) }, stacks],
  SelectMergeProfile: [
    { ...selection, ...range(3) },
    {
      sample: [2, [message({ location_id: [1, [UINT64]], value: [2, [INT64]] })]],
      string_table: [6, [STRING]],
    },
  ],
  Diff: [{}, {}],
};

const service = { typeName: "querier.v1.QuerierService", methods: {} };
for (const [name, [input, output]] of Object.entries(methods))
  service.methods[name] = { name, I: message(input), O: message(output), kind: MethodKind.Unary };

const [baseUrl, encoding, calls] = process.argv.slice(2);
const client = createClient(
  service,
  createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat: encoding === "binary" }),
);
const answers = [];
for (const [name, request] of JSON.parse(calls)) {
  answers.push(
    await client[name](service.methods[name].I.fromJson(request)).then(
      (response) => response.toJson(),
      (error) => ({ code: Code[error.code], message: error.rawMessage }),
    ),
  );
}
console.log(JSON.stringify(answers));
