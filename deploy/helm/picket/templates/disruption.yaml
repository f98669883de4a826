{{- if eq .Values.ledger "postgres" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "picket.selector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "picket.selector" . | nindent 6 }}
{{- end }}
