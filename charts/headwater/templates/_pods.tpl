{{/* The pieces that the controller's, the server's and the test's pods share. */}}

{{/* Takes (list $ "controller") or (list $ "server"). */}}
{{- define "headwater.podMetadata" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .) -}}
{{- $ours := set (include "headwater.labels" $root | fromYaml) "app.kubernetes.io/component" (last .) -}}
labels: {{- merge $ours $values.podLabels | toYaml | nindent 2 }}
annotations: {{- toYaml $values.podAnnotations | nindent 2 }}
{{- end }}

{{/* Takes the same. */}}
{{- define "headwater.podSpec" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .) -}}
serviceAccountName: {{ include "headwater.name" $root }}-{{ last . }}
{{- /* A Service named headwater would otherwise fill the environment with HEADWATER_ variables. */}}
enableServiceLinks: false
securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "headwater.container" -}}
image: {{ include "headwater.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* In the environment, so that `headwater doctor` in the same pod looks at the same things. */}}
{{- define "headwater.scopeEnv" -}}
- {name: HEADWATER_CLUSTER, value: {{ .Values.cluster | default "default" | quote }}}
- {name: HEADWATER_NAMESPACES, value: {{ join " " .Values.watch.namespaces | quote }}}
- {name: HEADWATER_JOB_NETWORK_POLICY, value: {{ .Values.jobs.networkPolicy.enabled | quote }}}
- {name: HEADWATER_SELECTOR, value: {{ .Values.watch.selector | quote }}}
{{- if .Values.database.existingSecret }}
- {name: HEADWATER_SHARD, value: {{ include "headwater.name" . }}-{{ sha256sum .Release.Namespace | trunc 6 }}}
- {name: HEADWATER_LEASE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{- define "headwater.catalogEnv" -}}
- name: HEADWATER_CATALOG
  {{- with .Values.database.existingSecret }}
  valueFrom:
    secretKeyRef: {name: {{ . | quote }}, key: {{ $.Values.database.key | quote }}}
  {{- else }}
  value: sqlite:////data/catalog.db
  {{- end }}
{{- end }}

{{/* A container without a limit gets its node's memory here. */}}
{{- define "headwater.memoryEnv" -}}
- name: HEADWATER_MEMORY
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
{{- end }}

{{- define "headwater.logArgs" -}}
- --log-level={{ .Values.log.level }}
- --log-format={{ .Values.log.format }}
{{- end }}

{{/* An address with no host listens on IPv4 and IPv6 alike. */}}
{{- define "headwater.apiArgs" -}}
- --listen=:8080
- --job-listen=:8081
- --job-listen=:8082
{{- if .Values.server.anonymousRead }}
- --anonymous-read
{{- end }}
{{- with .Values.server.trustedUserHeader }}
- --trusted-user-header={{ . }}
{{- end }}
{{- if .Values.tokens.existingSecret }}
- --tokens-file=/tokens/{{ .Values.tokens.key }}
{{- end }}
{{- end }}

{{- define "headwater.apiPorts" -}}
- {name: http, containerPort: 8080}
- {name: job-results, containerPort: 8081}
- {name: job-probe, containerPort: 8082}
{{- end }}

{{/* Takes the name of a port. The database has no part in these: restarting would not bring it back. */}}
{{- define "headwater.livenessProbes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 1
  failureThreshold: 180
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
