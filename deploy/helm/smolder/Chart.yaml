apiVersion: v2
name: smolder
description: A continuous profiler, with an agent on each node and a server that keeps the profiles
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [profiling, ebpf, observability]
