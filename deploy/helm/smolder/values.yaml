# No image is published. Build deploy/Dockerfile, push it to your registry, and name it here.
image:
  repository: smolder
  tag: "" # the chart's appVersion, if empty
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

keys:
  # A Secret with `keys`, the server's ROLE KEY lines, and `ingest`, the agents' key. If empty, the
  # chart makes one, and keeps it through upgrades. `helm template` cannot, so name one for GitOps.
  existingSecret: ""

agent:
  enabled: true
  server: "" # a URL; this release's server, if empty
  # A Secret whose `ca.crt` signed the server's certificate, if no public authority did.
  caSecret: ""
  frequency: 99
  uploadInterval: 10s
  maxOverhead: 1%
  maxMemory: 256MiB
  labels: {} # put on every profile, such as {env: production}
  include: [] # selectors, such as '{namespace="shop"}'
  exclude: []
  spool:
    hostPath: "" # /var/lib/smolder-agent/NAMESPACE/RELEASE, if empty
    maxSize: 256MiB
  metricsPort: 4749
  # For nodes whose kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu. The agent drops
  # CAP_SYS_ADMIN once it has started.
  sysAdmin: false
  seccompProfile:
    type: RuntimeDefault
  # No limit on CPU: maxOverhead bounds it, and a throttled agent loses samples.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 384Mi}
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}

server:
  enabled: true
  retention: 30d
  # Keep it under the volume's size. The oldest profiles are dropped to stay within it.
  maxDisk: 18GiB
  publicUrl: ""
  # A kubernetes.io/tls Secret, whose certificate is for SERVICE.NAMESPACE.svc among others.
  tlsSecret: ""
  persistence:
    size: 20Gi
    storageClass: "" # the cluster's default, if empty
    existingClaim: ""
  service:
    type: ClusterIP
    port: 4747
    annotations: {}
  metricsPort: 4748
  resources:
    requests: {cpu: 100m, memory: 512Mi}
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
