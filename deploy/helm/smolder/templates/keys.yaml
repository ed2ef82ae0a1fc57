{{- if not .Values.keys.existingSecret }}
{{- if and .Values.agent.enabled (not .Values.server.enabled) }}
{{- fail "keys.existingSecret must name a Secret whose `ingest` is a key of the server at agent.server" }}
{{- end }}
{{- $name := include "smolder.secret" . }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $ingest := get $old "ingest" | b64dec | default (randAlphaNum 48) }}
{{- $read := get $old "read" | b64dec | default (randAlphaNum 48) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "smolder.labels" (list . "server") | nindent 4 }}
data:
  ingest: {{ b64enc $ingest }}
  read: {{ b64enc $read }}
  keys: {{ printf "ingest %s\nread %s\n" $ingest $read | b64enc }}
{{- end }}
