{{- $name := include "headwater.name" . }}
{{- $alone := empty .Values.database.existingSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headwater.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  strategy:
    {{- /* Two pods must never share the SQLite file. */}}
    type: {{ ternary "Recreate" "RollingUpdate" $alone }}
  selector:
    matchLabels:
      {{- include "headwater.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata: {{- include "headwater.podMetadata" (list . "controller") | nindent 6 }}
    spec:
      {{- include "headwater.podSpec" (list . "controller") | nindent 6 }}
      containers:
        - name: controller
          {{- include "headwater.container" . | nindent 10 }}
          args:
            - operator
            - --metrics-listen=:9090
            - --cluster-priority={{ int .Values.clusterPriority }}
            - --lease-seconds={{ int .Values.controller.leaseSeconds }}
            - --resync={{ int .Values.controller.resyncSeconds }}
            {{- with .Values.historyRetention }}
            - --history-retention={{ . }}
            {{- end }}
            {{- include "headwater.jobArgs" . | nindent 12 }}
            {{- include "headwater.logArgs" . | nindent 12 }}
            {{- if $alone }}
            {{- include "headwater.apiArgs" . | nindent 12 }}
            {{- end }}
          env:
            {{- include "headwater.catalogEnv" . | nindent 12 }}
            {{- include "headwater.scopeEnv" . | nindent 12 }}
            {{- if $alone }}
            {{- include "headwater.memoryEnv" . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if $alone }}
            {{- include "headwater.apiPorts" . | nindent 12 }}
            {{- end }}
          {{- include "headwater.livenessProbes" "metrics" | nindent 10 }}
          readinessProbe:
            {{- /* A standby is ready too, or a rollout would wait for ever. */}}
            httpGet: {{ ternary "{path: /api/v1/ready, port: http}" "{path: /healthz, port: metrics}" $alone }}
            periodSeconds: 5
            timeoutSeconds: 10
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          volumeMounts:
            {{- /* SQLite sorts large results in temporary files, and `headwater restore` keeps a piped backup in one. */}}
            - {name: tmp, mountPath: /tmp}
            {{- if $alone }}
            - {name: data, mountPath: /data}
            {{- if .Values.tokens.existingSecret }}
            - {name: tokens, mountPath: /tokens, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $alone }}
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
        {{- with .Values.tokens.existingSecret }}
        - {name: tokens, secret: {secretName: {{ . | quote }}}}
        {{- end }}
        {{- end }}
