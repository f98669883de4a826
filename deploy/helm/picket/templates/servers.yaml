{{- $shared := eq .Values.ledger "postgres" }}
{{- $secret := required "secret is missing: name a Secret with the key witness-url, an etcd or PostgreSQL that is never restored with the ledger" .Values.secret }}
{{- if eq (empty .Values.tlsSecret) (not .Values.insecureHTTP) }}
{{- fail "give either tlsSecret, or insecureHTTP: true behind a mesh that encrypts the traffic" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "picket.selector" . | nindent 4 }}
spec:
  replicas: {{ ternary 2 1 $shared }}
  serviceName: {{ .Release.Name | quote }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "picket.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "picket.selector" . | nindent 8 }}
      annotations:
        {{- $own := dict "prometheus.io/scrape" "true" "prometheus.io/port" "7411" "prometheus.io/scheme" (include "picket.scheme" .) }}
        {{- $_ := set $own "checksum/identities" (toYaml .Values.identities | sha256sum) }}
        {{- toYaml (merge (dict) .Values.podAnnotations $own) | nindent 8 }}
    spec:
      # A server gives requests 15 s to finish, and then hands over.
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      automountServiceAccountToken: {{ not (empty .Values.serviceAccountName) }}
      {{- range $key := list "serviceAccountName" "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if $shared }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "picket.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: picket
          image: {{ required "image is missing: build deploy/Dockerfile, push it, and give its name" .Values.image | quote }}
          args:
            - serve
            - --no-save
            - --log-format=json
            - --listen=:7411
            {{- if .Values.init }}
            - --init
            {{- end }}
            {{- if .Values.insecureHTTP }}
            - --insecure-http
            {{- else }}
            - --tls-cert=/etc/picket/tls/tls.crt
            - --tls-key=/etc/picket/tls/tls.key
            {{- end }}
            {{- if .Values.identities }}
            - --identities=/etc/picket/identities/identities.yaml
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: PICKET_WITNESS
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: witness-url}}
            {{- if $shared }}
            - name: PICKET_LEDGER
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: ledger-url}}
            # The image names a data folder, which a shared ledger replaces.
            - {name: PICKET_DATA, value: ""}
            {{- end }}
            {{- if .Values.init }}
            - name: PICKET_FIRST_TOKEN
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: first-token}}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: api, containerPort: 7411}
          # No probe asks /readyz. That fails while the ledger is sealed or the witness is away,
          # which would take the server out of its Service just when an operator must hold or admit.
          startupProbe:
            httpGet: &alive {path: /healthz, port: api, scheme: {{ include "picket.scheme" . | upper }}}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe: {httpGet: *alive, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: *alive, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not $shared }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/picket/tls, readOnly: true}
            {{- end }}
            {{- if .Values.identities }}
            - {name: identities, mountPath: /etc/picket/identities, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if .Values.identities }}
        - {name: identities, configMap: {name: "{{ .Release.Name }}-identities"}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if not $shared }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.volume.size }}}}
        {{- with .Values.volume.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
