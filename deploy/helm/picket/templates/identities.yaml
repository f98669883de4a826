{{- with .Values.identities }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{ $.Release.Name }}-identities"
  labels:
    {{- include "picket.selector" $ | nindent 4 }}
data:
  identities.yaml: {{ toYaml . | quote }}
{{- end }}
