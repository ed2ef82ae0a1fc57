openapi: 3.1.0
info:
  title: Smolder
  version: 0.1.0
  license: {name: MIT, identifier: MIT}
  description: >-
    The API of `smolder serve`. Until a key exists, none is needed. From then on, `x-role` names the
    role that an operation needs; `admin` may do everything. Every GET also answers HEAD. A 401
    challenges with Basic, or with Bearer alone if the request has `X-Requested-With: fetch`.
servers:
  - url: http://127.0.0.1:4747
security: [{bearer: []}, {basic: []}, {smolderKey: []}, {sentinelKey: []}]

paths:
  /api/v1/profiles:
    post:
      summary: Upload a profile in any readable format
      x-role: ingest
      parameters:
        - $ref: "#/components/parameters/service"
        - name: language
          in: query
          description: The label `language`.
          schema: {type: string}
          example: go
        - $ref: "#/components/parameters/env"
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/host"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/time"
        - $ref: "#/components/parameters/idempotency_key"
      requestBody: {$ref: "#/components/requestBodies/Profile"}
      responses:
        "200":
          description: It is synced to disk.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        default: {$ref: "#/components/responses/Error"}
  /otlp/v1/profiles/pprof:
    post:
      summary: The same, for uploaders written for Sentinel
      x-role: ingest
      parameters:
        - $ref: "#/components/parameters/service"
        - name: language
          in: query
          required: true
          description: The label `language`.
          schema: {type: string}
          example: go
        - $ref: "#/components/parameters/env"
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/host"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/time"
        - $ref: "#/components/parameters/idempotency_key"
      requestBody: {$ref: "#/components/requestBodies/Profile"}
      responses:
        "200":
          description: It is synced to disk.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        default: {$ref: "#/components/responses/Error"}
  /ingest:
    post:
      summary: Upload as Pyroscope's clients do
      x-role: ingest
      parameters:
        - $ref: "#/components/parameters/pyroscope_name"
        - $ref: "#/components/parameters/pyroscope_from"
        - $ref: "#/components/parameters/pyroscope_until"
        - $ref: "#/components/parameters/pyroscope_rate"
        - $ref: "#/components/parameters/pyroscope_format"
      requestBody: {$ref: "#/components/requestBodies/Pyroscope"}
      responses:
        "200":
          description: It is synced to disk.
        default: {$ref: "#/components/responses/Error"}
  /pyroscope/ingest:
    post:
      summary: Upload as Pyroscope's clients do
      x-role: ingest
      parameters:
        - $ref: "#/components/parameters/pyroscope_name"
        - $ref: "#/components/parameters/pyroscope_from"
        - $ref: "#/components/parameters/pyroscope_until"
        - $ref: "#/components/parameters/pyroscope_rate"
        - $ref: "#/components/parameters/pyroscope_format"
      requestBody: {$ref: "#/components/requestBodies/Pyroscope"}
      responses:
        "200":
          description: It is synced to disk.
        default: {$ref: "#/components/responses/Error"}
  /push.v1.PusherService/Push:
    post:
      summary: Upload a PushRequest of Pyroscope's API, over Connect
      x-role: ingest
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {series: []}
          application/proto: {}
      responses:
        "200":
          description: An empty PushResponse. All of it is synced to disk.
          content:
            application/json:
              schema: {type: object}
            application/proto: {}
        default: {$ref: "#/components/responses/ConnectError"}
  /v1development/profiles:
    post:
      summary: Upload an ExportProfilesServiceRequest of OTLP 1.10 or later
      x-role: ingest
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {resourceProfiles: []}
          application/x-protobuf: {}
      responses:
        "200":
          description: An ExportProfilesServiceResponse. All of it is synced to disk.
          content:
            application/json:
              schema: {type: object}
            application/x-protobuf: {}
        default: {$ref: "#/components/responses/OtlpError"}
  /api/v1/top:
    get:
      summary: The functions that cost the most
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/limit"
        - name: by
          in: query
          description: What a row is.
          schema: {type: string, enum: [function, file, line, module]}
          example: file
        - name: sort
          in: query
          description: The order of the rows, before the limit.
          schema: {type: string, enum: [self, total, name]}
          example: total
        - name: match
          in: query
          description: List only the rows whose name matches this regular expression.
          schema: {type: string}
          example: main
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Top"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tree:
    get:
      summary: The call tree, as a flame graph draws it
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/recursion"
        - $ref: "#/components/parameters/invert"
        - $ref: "#/components/parameters/path"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Tree"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sandwich:
    get:
      summary: A function's callers and callees
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/recursion"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Sandwich"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/lines:
    get:
      summary: A function's cost by line
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/limit"
        - name: context
          in: query
          description: >-
            Where there is source, add rows of value 0 for this many lines around each line, and for
            the function's first.
          schema: {type: integer, minimum: 0, maximum: 20, default: 0}
          example: 3
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Lines"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/info:
    get:
      summary: A summary of the merged profile
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Info"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/timeline:
    get:
      summary: What each thread of one file did, and when
      description: >-
        For `smolder view`, since a store keeps no times. `during` is the range to show, and `limit`
        counts threads. It shows every type; `type` need only be one that the file has.
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/limit"
        - name: width
          in: query
          description: How many columns.
          schema: {type: integer, minimum: 1, maximum: 4096, default: 500}
          example: 100
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Timeline"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/spans:
    get:
      summary: The spans that cost the most
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/limit"
        - name: by
          in: query
          description: What a row is. Only `name` is as cheap over a long range as other analyses.
          schema: {type: string, enum: [span, trace, name]}
          example: name
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Spans"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/diff:
    get:
      summary: What changed between two selections
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/base_from"
        - $ref: "#/components/parameters/base_to"
        - $ref: "#/components/parameters/normalize"
        - $ref: "#/components/parameters/limit"
        - name: format
          in: query
          description: Draw a flame graph instead, or give its tree. `path` and `invert` need it.
          schema: {type: string, enum: [svg, html, tree]}
          example: svg
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/invert"
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Diff"
                  - $ref: "#/components/schemas/DiffTree"
            image/svg+xml: {}
            text/html: {}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/check:
    get:
      summary: Whether the new side is slower beyond noise
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/base_from"
        - $ref: "#/components/parameters/base_to"
        - $ref: "#/components/parameters/normalize"
        - $ref: "#/components/parameters/threshold"
        - $ref: "#/components/parameters/all_waits"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Check"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/export:
    get:
      summary: The merged profile, as a file
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/during"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - name: format
          in: query
          description: One that `smolder export` writes. The default is pprof.
          schema: {type: string}
          example: folded
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/invert"
        - name: function
          in: query
          description: Keep the samples with exactly this function.
          schema: {type: string}
          example: work
        - name: comparable
          in: query
          description: As a side of a comparison, with the divisor of its rate as its duration.
          schema: {type: boolean}
          example: true
        - name: with_ratios
          in: query
          description: If the type is a perf event, also the others that make the ratios of `top`.
          schema: {type: boolean}
          example: true
      responses:
        "200":
          description: A download.
          content:
            "*/*": {}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/series:
    get:
      summary: Values over time
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/focus"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/hide"
        - $ref: "#/components/parameters/hide_native"
        - $ref: "#/components/parameters/hide_kernel"
        - $ref: "#/components/parameters/hide_inlined"
        - $ref: "#/components/parameters/hide_idle"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
        - name: step
          in: query
          description: Whole seconds. The default makes 120 steps at most.
          schema: {type: string}
          example: 1m
        - name: limit
          in: query
          description: Keep this many of the largest groups. The rest share a series that has `others`.
          schema: {type: integer, minimum: 0, maximum: 50}
          example: 6
        - name: align
          in: query
          description: Put the steps on a fixed grid, and make the default step hold whole profiles.
          schema: {type: boolean}
          example: true
        - name: group_by
          in: query
          description: Give a series for each value of this label.
          schema: {type: string}
          example: service
        - name: function
          in: query
          description: Give this function's total and self.
          schema: {type: string}
          example: work
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Series"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/about:
    get:
      summary: What kind of server this is, and the times that it holds
      x-role: read
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/About"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/overview:
    get:
      summary: The services by cost, each with its values over time
      description: At most 500 services. Without `type`, each has its main one, or under `smolder view` its default.
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Overview"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/versions:
    get:
      summary: The values of the label `version`, the newest first
      description: Over all types and all time until now, unless told. `from` only leaves out those that had stopped.
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Versions"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/regressions:
    get:
      summary: A check between each service's two newest versions
      description: Without `type`, each has its main one.
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/threshold"
        - name: limit
          in: query
          description: How many services to check.
          schema: {type: integer, minimum: 1, maximum: 500, default: 50}
          example: 100
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Regressions"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/services:
    get:
      summary: The services
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/span"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Services"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/types:
    get:
      summary: The sample types
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Types"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/labels:
    get:
      summary: The label keys, or one key's values
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Labels"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/volume:
    get:
      summary: What each label key, or each value of one, accounts for
      x-role: read
      parameters:
        - $ref: "#/components/parameters/query"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: The answer.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Volume"}}
        default: {$ref: "#/components/responses/Error"}
  /querier.v1.QuerierService/ProfileTypes:
    post:
      summary: The profile types, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/LabelNames:
    post:
      summary: The labels' names, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/LabelValues:
    post:
      summary: One label's values, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {name: service_name, start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/Series:
    post:
      summary: The sets of labels, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/SelectSeries:
    post:
      summary: Totals over time, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {profileTypeID: "process_cpu:cpu:nanoseconds:cpu:nanoseconds", labelSelector: "{}",
                      start: 0, end: 4000000000000, step: 4000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/SelectMergeStacktraces:
    post:
      summary: A flame graph, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {profileTypeID: "process_cpu:cpu:nanoseconds:cpu:nanoseconds", labelSelector: "{}",
                      start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/SelectMergeSpanProfile:
    post:
      summary: The flame graph of some spans, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {profileTypeID: "process_cpu:cpu:nanoseconds:cpu:nanoseconds", labelSelector: "{}",
                      start: 0, end: 4000000000000, spanSelector: ["0102030405060708"]}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /querier.v1.QuerierService/SelectMergeProfile:
    post:
      summary: A merged pprof profile, in Pyroscope's API over Connect
      x-role: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
            example: {profileTypeID: "process_cpu:cpu:nanoseconds:cpu:nanoseconds", labelSelector: "{}",
                      start: 0, end: 4000000000000}
          application/proto: {}
      responses:
        "200": {$ref: "#/components/responses/ConnectReply"}
        default: {$ref: "#/components/responses/ConnectError"}
  /mcp:
    post:
      summary: A message of the Model Context Protocol, for an AI assistant
      description: >-
        mcp.md has the revisions, and the headers that each needs. A foreign Origin gets 403, however
        the key is sent.
      x-role: read
      parameters:
        - name: MCP-Protocol-Version
          in: header
          description: The revision; 2025-03-26 if it is absent.
          schema: {type: string}
          example: "2025-11-25"
        - name: Mcp-Method
          in: header
          description: The body's `method`. Required from 2026-07-28.
          schema: {type: string}
          example: tools/call
        - name: Mcp-Name
          in: header
          description: The tool that is called. Required from 2026-07-28, on `tools/call`.
          schema: {type: string}
          example: top
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: [object, array]}
            example: {jsonrpc: "2.0", id: 1, method: tools/call, params: {name: top}}
      responses:
        "200":
          description: A JSON-RPC response, or an array of them for a batch.
          content:
            application/json:
              schema: {type: [object, array], required: [jsonrpc, id]}
        "202":
          description: A notification was taken.
        "400": {$ref: "#/components/responses/McpError"}
        "404": {$ref: "#/components/responses/McpError"}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      summary: The server's own metrics
      x-role: read
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      summary: Liveness
      security: []
      responses:
        "200":
          description: The server runs.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      summary: Readiness
      security: []
      responses:
        "200":
          description: The server has not begun to stop.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Error"}
  /:
    get:
      summary: The web page
      security: []
      responses:
        "200":
          description: A static file.
          content:
            text/html: {}
        default: {$ref: "#/components/responses/Error"}
  /trace/{id}:
    get:
      summary: A link to the flame graph of a trace, in whichever services and at whatever time
      security: []
      parameters:
        - name: id
          in: path
          required: true
          description: The id, or a traceparent.
          schema: {type: string}
          example: 5e1f0c2ad97b43868a6e70c1b3d2f945
      responses:
        "302": {description: "To the page, which asks for a key if it needs one."}
        default: {$ref: "#/components/responses/Error"}
  /span/{id}:
    get:
      summary: A link to the flame graph of a span, in whichever services and at whatever time
      security: []
      parameters:
        - name: id
          in: path
          required: true
          description: The id, or a traceparent.
          schema: {type: string}
          example: a3c19e7f02b6d584
      responses:
        "302": {description: "To the page, which asks for a key if it needs one."}
        default: {$ref: "#/components/responses/Error"}
  /page.js:
    get:
      summary: The page's script
      security: []
      responses:
        "200":
          description: A static file.
          content:
            text/javascript: {}
        default: {$ref: "#/components/responses/Error"}
  /page.css:
    get:
      summary: The page's style
      security: []
      responses:
        "200":
          description: A static file.
          content:
            text/css: {}
        default: {$ref: "#/components/responses/Error"}
  /icon.svg:
    get:
      summary: The page's icon
      security: []
      responses:
        "200":
          description: A static file.
          content:
            image/svg+xml: {}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The key is the password.}
    smolderKey: {type: apiKey, in: header, name: x-smolder-api-key}
    sentinelKey: {type: apiKey, in: header, name: x-sentinel-api-key}

  parameters:
    service:
      name: service
      in: query
      required: true
      description: The label `service`.
      schema: {type: string}
      example: cart
    env:
      name: env
      in: query
      description: The label `env`.
      schema: {type: string}
      example: prod
    version:
      name: version
      in: query
      description: The label `version`.
      schema: {type: string}
      example: v2
    host:
      name: host
      in: query
      description: The label `host`.
      schema: {type: string}
      example: web-1
    label:
      name: labels
      in: query
      description: Any other label, as `label.KEY=VALUE`.
      schema: {type: object, additionalProperties: {type: string}}
      example: {label.team: shop}
    time:
      name: time
      in: query
      description: The instant that it belongs to. The default is its own start, else its arrival.
      schema: {type: string}
      example: now-1m
    idempotency_key:
      name: Idempotency-Key
      in: header
      description: Later uploads to the service with the same key store nothing.
      schema: {type: string}
      example: upload-1
    pyroscope_name:
      name: name
      in: query
      required: true
      description: The service, and then any labels in braces.
      schema: {type: string}
      example: "cart{env=prod}"
    pyroscope_from:
      name: from
      in: query
      description: When the profile began.
      schema: {type: string}
      example: now-1m
    pyroscope_until:
      name: until
      in: query
      description: When the profile ended.
      schema: {type: string}
      example: now
    pyroscope_rate:
      name: sampleRate
      in: query
      description: Samples a second, for counts that come with no period.
      schema: {type: integer}
      example: 100
    pyroscope_format:
      name: format
      in: query
      description: The body is recognised by content; formats that are not read are refused.
      schema: {type: string}
      example: folded
    query:
      name: query
      in: query
      description: A selector on labels. The default is all series.
      schema: {type: string}
      example: '{service="cart"}'
    type:
      name: type
      in: query
      description: A sample type. The default is `cpu`; in listings, all.
      schema: {type: string}
      example: samples
    from:
      name: from
      in: query
      description: RFC 3339, Unix seconds or `now-1h`. The default is an hour before `to`; in listings, none.
      schema: {type: string}
      example: now-1d
    to:
      name: to
      in: query
      description: Like `from`, but exclusive. The default is `now`; in listings, none.
      schema: {type: string}
      example: now
    where:
      name: where
      in: query
      description: Keep the samples whose own labels match this selector.
      schema: {type: string}
      example: '{thread!="gc"}'
    focus:
      name: focus
      in: query
      description: Keep the samples with a function that matches this pattern.
      schema: {type: string}
      example: work
    ignore:
      name: ignore
      in: query
      description: Drop the samples with a function that matches this pattern.
      schema: {type: string}
      example: idle
    hide:
      name: hide
      in: query
      description: Remove the functions that match this pattern from stacks.
      schema: {type: string}
      example: idle
    hide_native:
      name: hide_native
      in: query
      description: Remove native frames from stacks.
      schema: {type: boolean}
      example: true
    hide_kernel:
      name: hide_kernel
      in: query
      description: Remove kernel frames from stacks.
      schema: {type: boolean}
      example: true
    during:
      name: during
      in: query
      description: >-
        Keep this part of one file's timeline, counted from its start, as in `1.5s..2s`. Either end
        may be left out. Any range but the whole is refused if the samples have no times.
      schema: {type: string}
      example: 0s..
    hide_inlined:
      name: hide_inlined
      in: query
      description: Remove inlined frames from stacks.
      schema: {type: boolean}
      example: true
    hide_idle:
      name: hide_idle
      in: query
      description: Drop the waits of threads that have no work.
      schema: {type: boolean}
      example: true
    trace:
      name: trace
      in: query
      description: >-
        Keep the samples of this trace, by its id or a traceparent. The default range is then all that
        is stored. If it has none, a 404 says why that may be.
      schema: {type: string}
      example: 5e1f0c2ad97b43868a6e70c1b3d2f945
    span:
      name: span
      in: query
      description: Like `trace`, for one span.
      schema: {type: string}
      example: a3c19e7f02b6d584
    all_waits:
      name: all_waits
      in: query
      description: Judge waiting for work, and for a CPU, too.
      schema: {type: boolean}
      example: true
    invert:
      name: invert
      in: query
      description: Put leaves at the top, and read `path` from the leaf.
      schema: {type: boolean}
      example: true
    path:
      name: path
      in: query
      description: Start from this path of names, joined by `;`, or from this function.
      schema: {type: string}
      example: main
    limit:
      name: limit
      in: query
      description: How many entries to give; 0 gives all.
      schema: {type: integer, minimum: 0}
      example: 10
    recursion:
      name: recursion
      in: query
      description: What to do with cycles of calls.
      schema: {type: string, enum: [fold, keep]}
      example: fold
    function:
      name: function
      in: query
      required: true
      description: Its name, or a part that no other name has.
      schema: {type: string}
      example: work
    key:
      name: key
      in: query
      description: A label key.
      schema: {type: string}
      example: service
    base:
      name: base
      in: query
      description: The base's selector. One of `base`, `base_from` and `base_to` must be given.
      schema: {type: string}
      example: '{service="cart"}'
    base_from:
      name: base_from
      in: query
      description: The start of the base's range, if it has its own.
      schema: {type: string}
      example: now-1d
    base_to:
      name: base_to
      in: query
      description: The end of the base's range, if it has its own.
      schema: {type: string}
      example: now
    normalize:
      name: normalize
      in: query
      description: How to scale the sides. The default is rate.
      schema: {type: string, enum: [none, rate, share]}
      example: share
    threshold:
      name: threshold
      in: query
      description: A share of the base's total. The default is 5%.
      schema: {type: string}
      example: 10%

  requestBodies:
    Profile:
      description: Recognised by content. It may have a Content-Encoding of gzip or zstd.
      required: true
      content:
        application/octet-stream: {example: "main;work 3\n"}
    Pyroscope:
      description: pprof, JFR or folded stacks; or a form with that as `profile` or `jfr`.
      content:
        application/octet-stream: {example: "main;work 3\n"}
        multipart/form-data: {}

  responses:
    Error:
      description: >-
        400: bad input. 401: no key, or an unknown one. 403: the wrong role, or a foreign Host or
        Origin. 404: no such function or path. 405: the wrong method. 413: over a size limit.
        429: over the rate limit. 503: a passing failure. The last two come with Retry-After.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
    ConnectReply:
      description: The method's response, in the request's encoding.
      content:
        application/json:
          schema: {type: object}
        application/proto: {}
    ConnectError:
      description: The same statuses, with an error in Connect's form.
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties: {code: {type: string}, message: {type: string}}
    McpError:
      description: >-
        400: a malformed message, a revision that the server lacks, or headers unlike the body.
        404: an unknown method, from 2026-07-28. These are JSON-RPC errors, with a `code` and a
        `message`; a bad Content-Encoding or URL has its cause in words.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: [object, string]}}}
    OtlpError:
      description: The same statuses, with a google.rpc.Status in the request's encoding.
      content:
        application/json:
          schema: {type: object, required: [message], properties: {message: {type: string}}}
        application/x-protobuf: {}

  schemas:
    Receipt:
      type: object
      required: [skipped_lines, notes, ignored_parameters]
      properties:
        type: {type: string, description: The profile's default type. Absent if it has no types.}
        skipped_lines: {type: integer}
        notes: {type: array, items: {type: string}}
        ignored_parameters: {type: array, items: {type: string}}
    Top:
      type: object
      required: [type, unit, total, by, no_stack, omitted, functions]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        by: {type: string}
        no_stack: {type: integer}
        omitted: {type: integer}
        ratios:
          description: Only if the type is a perf event, and the profiles have a pair of events that makes one.
          type: array
          items:
            type: object
            required: [name, heading, kind, over, under, value]
            properties:
              name: {type: string, description: "Such as `ipc` or `cache_miss_rate`."}
              heading: {type: string}
              kind: {type: string, enum: [plain, share, per_thousand]}
              over: {type: string}
              under: {type: string}
              value: {type: [number, "null"], description: Of the whole profile.}
        functions: {type: array, items: {$ref: "#/components/schemas/TopRow"}}
        waits: {$ref: "#/components/schemas/Waits"}
    TopRow:
      type: object
      required: [name, self, total, self_share, total_share]
      properties:
        name: {type: string}
        self: {type: integer}
        total: {type: integer}
        self_share: {type: [number, "null"]}
        total_share: {type: [number, "null"]}
        max_speedup: {type: [number, "null"]}
        ratios:
          description: One for each of the answer's `ratios`, in their order.
          type: array
          items:
            type: object
            required: [self, total]
            properties:
              self: {type: [number, "null"]}
              total: {type: [number, "null"]}
        file: {type: string}
        module: {type: string}
        kind: {type: string}
        waits: {$ref: "#/components/schemas/Waits"}
    Waits:
      type: object
      description: By reason, such as `lock`, the largest first; in a comparison, the changes.
      additionalProperties: {type: number}
    Spans:
      type: object
      required: [type, unit, total, by, outside, omitted, spans]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        by: {type: string}
        outside: {type: integer, description: The part of the total that is in no row.}
        omitted: {type: integer}
        spans: {type: array, items: {$ref: "#/components/schemas/Span"}}
    Span:
      type: object
      required: [name, total, share]
      properties:
        span_id: {type: string}
        trace_id: {type: string}
        name: {type: string, description: "Of a trace, that of its costliest span."}
        total: {type: integer}
        share: {type: [number, "null"]}
        waiting: {type: integer, description: The part of its total that is off the CPU.}
        span_count: {type: integer, description: How many of a trace's spans have samples.}
    Tree:
      type: object
      required: [type, unit, total, path, value, self, pruned, nodes]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        path: {type: array, items: {type: string}}
        merged: {type: boolean}
        value: {type: integer}
        self: {type: integer}
        pruned: {type: integer}
        nodes: {type: array, items: {$ref: "#/components/schemas/TreeNode"}}
        waits: {$ref: "#/components/schemas/Waits"}
        idle: {type: integer, description: The part of the waits in which threads had no work.}
        gc: {type: integer, description: The part of the total that collects garbage.}
    TreeNode:
      type: object
      required: [name, depth, total, self, pruned, kind, module, inlined]
      properties:
        name: {type: string}
        depth: {type: integer}
        total: {type: integer}
        self: {type: integer}
        pruned: {type: integer}
        kind: {type: string}
        module: {type: string}
        inlined: {type: boolean}
    Function:
      type: object
      required: [name, exact, self, total]
      properties:
        name: {type: string}
        exact: {type: boolean}
        self: {type: integer}
        total: {type: integer}
        waits: {$ref: "#/components/schemas/Waits"}
    Sandwich:
      type: object
      required: [type, unit, total, function, callers, callees]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        function: {$ref: "#/components/schemas/Function"}
        callers: {$ref: "#/components/schemas/Tree"}
        callees: {$ref: "#/components/schemas/Tree"}
    Lines:
      type: object
      required: [type, unit, total, function, has_lines, lines]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        function: {$ref: "#/components/schemas/Function"}
        has_lines: {type: boolean}
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}
        read_from:
          type: object
          description: For each file whose source was found, its path beneath the `--source-path`.
          additionalProperties: {type: string}
        stale_source: {const: true, description: A file that was found lacks a line that is named.}
        cut_source: {const: true, description: Some source was cut or left out for a limit.}
    Line:
      type: object
      required: [file, line, self, total]
      properties:
        file: {type: string}
        line: {type: integer}
        self: {type: integer}
        total: {type: integer}
        source: {type: string, description: The line's text if it is beneath a `--source-path`.}
        waits: {$ref: "#/components/schemas/Waits"}
    Info:
      type: object
      required: [type, unit, total, types, samples, stacks, functions, max_depth, mean_depth,
        truncated, lost, unnamed, no_stack, labels, module_count, modules, comments]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
        types: {type: array, items: {$ref: "#/components/schemas/Type"}}
        start: {type: string}
        duration: {type: number}
        period: {type: object}
        samples: {type: integer}
        stacks: {type: integer}
        functions: {type: integer}
        max_depth: {type: integer}
        mean_depth: {type: [number, "null"]}
        truncated: {$ref: "#/components/schemas/Part"}
        lost: {$ref: "#/components/schemas/Part"}
        unnamed: {$ref: "#/components/schemas/Part"}
        no_stack: {$ref: "#/components/schemas/Part"}
        labels: {type: array, items: {type: object}}
        module_count: {type: integer}
        modules: {type: array, items: {type: object}}
        comments: {type: array, items: {type: string}}
        waits: {$ref: "#/components/schemas/Waits"}
        idle: {type: integer, description: The part of the waits in which threads had no work.}
        gc: {type: integer, description: The part of the total that collects garbage.}
    Part:
      type: object
      required: [value, share]
      properties:
        value: {type: integer}
        share: {type: [number, "null"]}
    Diff:
      type: object
      required: [type, unit, normalize, total, samples, notes, unchanged, omitted, functions]
      properties:
        type: {type: string}
        unit: {type: string}
        normalize: {type: string}
        per: {type: string, description: What a rate is per.}
        total: {$ref: "#/components/schemas/Change"}
        samples: {type: object}
        notes: {type: array, items: {type: string}}
        unchanged: {type: integer}
        omitted: {type: integer}
        functions: {type: array, items: {type: object}}
        waits: {$ref: "#/components/schemas/Waits"}
    DiffTree:
      type: object
      required: [type, unit, normalize, total, samples, notes, root, changes, widths]
      properties:
        type: {type: string}
        unit: {type: string}
        normalize: {type: string}
        per: {type: string, description: What a rate is per.}
        total: {$ref: "#/components/schemas/Change"}
        samples: {type: object}
        notes: {type: array, items: {type: string}}
        root: {$ref: "#/components/schemas/NodeChange"}
        changes: {type: array, items: {$ref: "#/components/schemas/NodeChange"}}
        widths: {$ref: "#/components/schemas/Tree"}
    NodeChange:
      description: Base total, new total, base self, new self, and whether noise could explain it.
      type: array
      prefixItems: [{type: number}, {type: number}, {type: number}, {type: number}, {type: boolean}]
      minItems: 5
      maxItems: 5
    Check:
      type: object
      required: [type, unit, normalize, total, samples, notes, passed, threshold, sensitivity,
        tested, uniform, more, regressions]
      properties:
        type: {type: string}
        unit: {type: string}
        normalize: {type: string}
        per: {type: string, description: What a rate is per.}
        total: {$ref: "#/components/schemas/Change"}
        samples: {type: object}
        notes: {type: array, items: {type: string}}
        passed: {type: boolean}
        threshold: {type: number}
        sensitivity: {type: [number, "null"]}
        tested: {type: integer}
        uniform: {type: boolean}
        more: {type: boolean}
        regressions: {type: array, items: {type: object}}
    Change:
      type: object
      required: [base, new, change, share, noise]
      properties:
        base: {type: number}
        new: {type: number}
        change: {type: number}
        share: {type: [number, "null"]}
        noise: {type: boolean}
    Series:
      type: object
      required: [type, unit, is_level, from, to, step, series]
      properties:
        type: {type: string}
        unit: {type: string}
        is_level: {type: boolean}
        from: {type: integer}
        to: {type: integer}
        step: {type: integer}
        group_by: {type: string}
        function: {type: string}
        series: {type: array, items: {$ref: "#/components/schemas/Group"}}
    Group:
      type: object
      required: [name, points]
      properties:
        name: {type: string}
        others: {type: integer, description: How many groups beyond the limit it stands for.}
        points: {type: array, items: {$ref: "#/components/schemas/Point"}}
    Point:
      type: object
      required: [time, value, duration]
      properties:
        time: {type: integer}
        value: {type: number}
        self: {type: number}
        duration: {type: number, description: "Seconds that its profiles cover, over all series."}
    About:
      type: object
      required: [version, mode, now, keys, role, max_upload_size, has_source, first_seen, last_seen,
                 default_types, timelines]
      properties:
        version: {type: string}
        mode: {enum: [serve, view]}
        now: {type: integer, description: "The server's clock, in Unix seconds."}
        keys: {type: boolean, description: Whether the server asks for keys.}
        role: {enum: [read, admin, null], description: Of the caller's key.}
        max_upload_size: {type: integer, description: In bytes.}
        has_source: {type: boolean, description: Whether it has a `--source-path`.}
        first_seen: {type: [integer, "null"], description: The earliest profile's time.}
        last_seen: {type: [integer, "null"], description: The latest profile's time.}
        default_types:
          type: object
          description: Under `smolder view`, the default type of each service's file.
          additionalProperties: {type: string}
        timelines: {type: array, items: {type: string}, description: The files that have times.}
    Timeline:
      type: object
      description: Times are nanoseconds from the profile's start.
      required: [duration, from, to, width, period, untimed, running, waiting, activities, lanes,
                 omitted, exiting, longest, names]
      properties:
        duration: {type: integer}
        from: {type: integer}
        to: {type: integer}
        width: {type: integer, description: How many columns; 0 if no sample has a time.}
        period: {type: integer, description: Of the sampling; 0 if lengths were measured.}
        untimed: {type: integer, description: "Samples that have no time, and are left out."}
        running: {type: integer, description: "In the range, over all threads."}
        waiting: {type: integer}
        activities: {type: array, items: {$ref: "#/components/schemas/Activity"}}
        lanes:
          type: array
          items:
            type: object
            required: [process, thread, where, running, waiting, activities, functions, regions,
                       deeper_regions, markers]
            properties:
              pid: {type: integer}
              tid: {type: integer}
              process: {type: string}
              thread: {type: string}
              where: {type: string, description: The selector that keeps just this thread.}
              running: {type: integer}
              waiting: {type: integer}
              activities: {type: array, items: {$ref: "#/components/schemas/Activity"}}
              functions:
                type: array
                description: For each column, the function that had most of it, as a place in `names`.
                items: {type: integer}
              regions:
                type: array
                description: A row for each of the outer four depths.
                items: {type: array, items: {$ref: "#/components/schemas/Badge"}}
              deeper_regions: {type: integer}
              markers: {type: array, items: {$ref: "#/components/schemas/Badge"}}
        omitted:
          type: object
          description: The threads beyond the limit, which ran less.
          properties: {lanes: {type: integer}, running: {type: integer}, waiting: {type: integer}}
        exiting:
          type: object
          description: Threads' last steps in the kernel, when they had no ids. These are in no lane.
          properties: {running: {type: integer}, waiting: {type: integer}}
        longest:
          type: object
          description: Up to five each of `waits`, `collections` and `regions`, in the lanes shown.
          additionalProperties:
            type: array
            items: {type: object, required: [name, from, to, process, thread, where]}
        names: {type: array, items: {type: string}}
    Activity:
      type: object
      required: [name, waits, total]
      properties:
        name: {type: string, description: "A kind of frame, `library` for native code in one, `gc`, or what was waited for."}
        waits: {type: boolean}
        total: {type: integer}
        percents: {type: array, items: {type: integer}, description: "In a lane, of each column."}
    Badge:
      type: object
      description: A region or a marker; or several narrow ones that begin in one column.
      required: [name, from, to, count]
      properties:
        name: {type: integer, description: A place in `names`.}
        from: {type: integer}
        to: {type: integer}
        count: {type: integer}
        mixed: {type: boolean, description: Not all have that name.}
    Overview:
      type: object
      required: [from, to, step, cpu, services, omitted]
      properties:
        from: {type: integer, description: "The first point's time, a multiple of `step`. Figures are for the range asked."}
        to: {type: integer}
        step: {type: integer}
        cpu: {type: integer, description: "Nanoseconds, of the omitted services too."}
        services: {type: array, items: {$ref: "#/components/schemas/OverviewService"}}
        omitted: {type: integer}
    OverviewService:
      type: object
      required: [name, type, unit, total, is_level, unlike_series, types, languages, hosts,
        host_count, versions, version_count, last_seen, points]
      properties:
        name: {type: string}
        type: {type: string}
        unit: {type: string}
        total: {type: number}
        is_level: {type: boolean}
        unlike_series: {type: integer, description: Series left out for being in another unit.}
        types: {type: array, items: {type: string}}
        languages: {type: array, items: {type: string}}
        hosts: {type: array, items: {type: string}, maxItems: 20}
        host_count: {type: integer}
        versions: {type: array, items: {type: string}, maxItems: 20}
        version_count: {type: integer}
        last_seen: {type: integer}
        points: {type: array, items: {type: [number, "null"]}}
    Versions:
      type: object
      required: [versions]
      properties:
        versions: {type: array, items: {$ref: "#/components/schemas/Version"}}
    Version:
      type: object
      required: [name, first_seen, last_seen, from, to]
      properties:
        name: {type: string}
        first_seen: {type: integer}
        last_seen: {type: integer}
        from: {type: integer, description: "With `to`, its latest hour with data."}
        to: {type: integer}
    Regressions:
      type: object
      required: [services, single_version, omitted]
      properties:
        services: {type: array, items: {$ref: "#/components/schemas/VersionCheck"}}
        single_version: {type: integer}
        omitted: {type: integer}
    VersionCheck:
      type: object
      required: [name, type, base, new]
      oneOf: [{required: [check]}, {required: [error]}]
      properties:
        name: {type: string}
        type: {type: string}
        base: {$ref: "#/components/schemas/VersionSide"}
        new: {$ref: "#/components/schemas/VersionSide"}
        check: {$ref: "#/components/schemas/Check"}
        began_later: {type: boolean, description: "It failed, but NEW's first hour passes."}
        error: {type: string}
    VersionSide:
      type: object
      required: [version, from, to]
      properties:
        version: {type: string}
        from: {type: integer}
        to: {type: integer}
    Services:
      type: object
      required: [services]
      properties:
        services: {type: array, items: {$ref: "#/components/schemas/Service"}}
    Service:
      type: object
      required: [name, types, cpu, last_seen]
      properties:
        name: {type: string}
        types: {type: array, items: {type: string}}
        cpu: {type: integer}
        last_seen: {type: integer}
    Types:
      type: object
      required: [types]
      properties:
        types: {type: array, items: {$ref: "#/components/schemas/NamedType"}}
    NamedType:
      type: object
      required: [name, unit]
      properties:
        name: {type: string}
        unit: {type: string}
    Type:
      type: object
      required: [type, unit, total]
      properties:
        type: {type: string}
        unit: {type: string}
        total: {type: integer}
    Labels:
      type: object
      properties:
        labels: {type: array, items: {type: string}}
        values: {type: array, items: {type: string}}
    Volume:
      type: object
      required: [type, unit]
      properties:
        type: {type: string}
        unit: {type: string}
        labels: {type: array, items: {$ref: "#/components/schemas/VolumeRow"}}
        values: {type: array, items: {$ref: "#/components/schemas/VolumeRow"}}
    VolumeRow:
      type: object
      required: [name, series, profiles, total]
      properties:
        name: {type: string}
        values: {type: integer}
        series: {type: integer}
        profiles: {type: integer}
        total: {type: number}
