{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $name := print (include "smolder.name" .) "-server" }}
{{- $scheme := empty $server.tlsSecret | ternary "HTTP" "HTTPS" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "smolder.labels" (list . "server") | nindent 4 }}
  {{- with $server.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $server.service.type }}
  selector: {{- include "smolder.selector" (list . "server") | nindent 4 }}
  # The metrics' port asks for no key, so it stays off a Service that may face outwards.
  ports:
    - {name: {{ lower $scheme }}, port: {{ $server.service.port }}, targetPort: api}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "smolder.labels" (list . "server") | nindent 4 }}
spec:
  # A store has one writer.
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "smolder.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "smolder.labels" (list . "server") | nindent 8 }}
      {{- with $server.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "smolder.pod" (list . $server) | nindent 6 }}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 4747
        runAsGroup: 4747
        fsGroup: 4747
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          {{- include "smolder.image" . | nindent 10 }}
          args:
            - serve
            - --listen=0.0.0.0:4747
            - --metrics-listen=0.0.0.0:{{ $server.metricsPort }}
            - --data=/var/lib/smolder/store
            - --keys-file=/etc/smolder/keys/keys
            - --retention={{ $server.retention }}
            - --max-disk={{ $server.maxDisk }}
            {{- with $server.publicUrl }}
            - {{ print "--public-url=" . | quote }}
            {{- end }}
            {{- if $server.tlsSecret }}
            - --tls-cert=/etc/smolder/tls/tls.crt
            - --tls-key=/etc/smolder/tls/tls.key
            {{- end }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $server.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: api, containerPort: 4747}
            - {name: metrics, containerPort: {{ $server.metricsPort }}}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 30
            timeoutSeconds: 5
          resources: {{- toYaml $server.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/smolder}
            - {name: keys, mountPath: /etc/smolder/keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $server.tlsSecret }}
            - {name: tls, mountPath: /etc/smolder/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: keys
          secret:
            secretName: {{ include "smolder.secret" . | quote }}
            items: [{key: keys, path: keys}]
        - name: tmp
          emptyDir: {}
        {{- with $server.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $server.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
  {{- if not $server.persistence.existingClaim }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $server.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $server.persistence.size }}}
  {{- end }}
{{- end }}
