{{- range $index, $name := splitList " " (include "picket.services" .) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "picket.selector" $ | nindent 4 }}
spec:
  selector:
    {{- include "picket.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: "{{ $.Release.Name }}-{{ $index }}"
  ports:
    - {name: {{ include "picket.scheme" $ }}, port: 7411, targetPort: api}
{{- end }}
