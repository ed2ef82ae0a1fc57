{{/* Short enough for the suffixes that we and a StatefulSet add. */}}
{{- define "smolder.name" -}}
{{- $name := contains "smolder" .Release.Name | ternary .Release.Name (print .Release.Name "-smolder") -}}
{{- $name = $name | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "smolder.secret" -}}
{{- .Values.keys.existingSecret | default (print (include "smolder.name" .) "-keys") -}}
{{- end }}

{{/* These two take (list $ COMPONENT). */}}
{{- define "smolder.selector" -}}
app.kubernetes.io/name: smolder
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "smolder.labels" -}}
{{ include "smolder.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "smolder.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* What both pods' specs have. Takes (list $ VALUES). */}}
{{- define "smolder.pod" -}}
{{- /* They would add variables whose names begin as those of our settings do. */ -}}
enableServiceLinks: false
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "smolder.serverUrl" -}}
{{- if .Values.agent.server -}}
{{- .Values.agent.server -}}
{{- else if .Values.server.enabled -}}
{{- if .Values.server.tlsSecret }}https{{ else }}http{{ end -}}
://{{ include "smolder.name" . }}-server.{{ .Release.Namespace }}.svc:{{ .Values.server.service.port }}
{{- else -}}
{{- fail "without a server of this release's own, agent.server must give the URL of one" -}}
{{- end -}}
{{- end }}
