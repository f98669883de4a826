{{- define "picket.selector" -}}
app.kubernetes.io/name: picket
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "picket.scheme" -}}
{{ ternary "http" "https" .Values.insecureHTTP }}
{{- end }}

{{- /* Each of two servers has a Service of its own, because a client must be able to leave a standby for the other. */}}
{{- define "picket.services" -}}
{{ if eq .Values.ledger "postgres" }}{{ .Release.Name }}-0 {{ .Release.Name }}-1{{ else }}{{ .Release.Name }}{{ end }}
{{- end }}
