{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $name := print (include "smolder.name" .) "-agent" }}
{{- /* AppArmor's default profile lets a container read only those that have the same profile. */}}
{{- $hasAppArmorField := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
{{- $annotations := deepCopy $agent.podAnnotations }}
{{- if not $hasAppArmorField }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" "unconfined" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "smolder.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "smolder.selector" (list . "agent") | nindent 6 }}
  # Two agents on a node would count everything twice, so there is no surge.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels: {{- include "smolder.labels" (list . "agent") | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "smolder.pod" (list . $agent) | nindent 6 }}
      serviceAccountName: {{ $name }}
      hostPID: true
      containers:
        - name: agent
          {{- include "smolder.image" . | nindent 10 }}
          args:
            - agent
            - {{ print "--server=" (include "smolder.serverUrl" .) | quote }}
            {{- if $agent.caSecret }}
            - --server-ca=/etc/smolder/ca/ca.crt
            {{- end }}
            - --frequency={{ $agent.frequency }}
            - --upload-interval={{ $agent.uploadInterval }}
            - --max-overhead={{ $agent.maxOverhead }}
            - --max-memory={{ $agent.maxMemory }}
            - --spool=/var/spool/smolder
            - --max-spool-size={{ $agent.spool.maxSize }}
            - --metrics-listen=0.0.0.0:{{ $agent.metricsPort }}
            {{- range $key, $value := $agent.labels }}
            - {{ printf "--label=%s=%s" $key $value | quote }}
            {{- end }}
            {{- range $agent.include }}
            - {{ print "--include=" . | quote }}
            {{- end }}
            {{- range $agent.exclude }}
            - {{ print "--exclude=" . | quote }}
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: SMOLDER_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: SMOLDER_API_KEY
              valueFrom:
                secretKeyRef: {name: {{ include "smolder.secret" . | quote }}, key: ingest}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $agent.metricsPort }}}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          resources: {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SYS_NICE
                - IPC_LOCK
                {{- if $agent.sysAdmin }}
                - SYS_ADMIN
                {{- end }}
            seccompProfile: {{- toYaml $agent.seccompProfile | nindent 14 }}
            seLinuxOptions: {type: spc_t}
            {{- if $hasAppArmorField }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            - {name: spool, mountPath: /var/spool/smolder}
            {{- if $agent.caSecret }}
            - {name: ca, mountPath: /etc/smolder/ca, readOnly: true}
            {{- end }}
      volumes:
        - name: spool
          hostPath:
            path: {{ $agent.spool.hostPath | default (printf "/var/lib/smolder-agent/%s/%s" .Release.Namespace .Release.Name) | quote }}
            type: DirectoryOrCreate
        {{- with $agent.caSecret }}
        - name: ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
{{- end }}
