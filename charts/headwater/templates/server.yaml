{{- if .Values.database.existingSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headwater.name" . }}-server
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headwater.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  selector:
    matchLabels:
      {{- include "headwater.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata: {{- include "headwater.podMetadata" (list . "server") | nindent 6 }}
    spec:
      {{- include "headwater.podSpec" (list . "server") | nindent 6 }}
      containers:
        - name: server
          {{- include "headwater.container" . | nindent 10 }}
          args:
            - serve
            - --cluster={{ .Values.cluster }}
            {{- include "headwater.apiArgs" . | nindent 12 }}
            {{- include "headwater.logArgs" . | nindent 12 }}
          env:
            {{- include "headwater.catalogEnv" . | nindent 12 }}
            {{- include "headwater.memoryEnv" . | nindent 12 }}
          ports:
            {{- include "headwater.apiPorts" . | nindent 12 }}
          {{- include "headwater.livenessProbes" "http" | nindent 10 }}
          readinessProbe:
            httpGet: {path: /api/v1/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          resources: {{- toYaml .Values.server.resources | nindent 12 }}
          volumeMounts:
            {{- /* Large requests and answers wait in temporary files. */}}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tokens.existingSecret }}
            - {name: tokens, mountPath: /tokens, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tokens.existingSecret }}
        - {name: tokens, secret: {secretName: {{ . | quote }}}}
        {{- end }}
{{- end }}
