{{- /* Takes a NetworkPolicy's peer. Says how it admits about everybody, or nothing. */}}
{{- define "headwater.openToAll" }}
{{- if .ipBlock }}
{{- $bits := splitList "/" .ipBlock.cidr | last | atoi }}
{{- if le $bits (ternary 32 8 (contains ":" .ipBlock.cidr)) -}}
admits all of {{ .ipBlock.cidr }}; name only your proxy's addresses
{{- end }}
{{- else if kindIs "map" .namespaceSelector }}
{{- $named := .namespaceSelector.matchLabels }}
{{- range .namespaceSelector.matchExpressions }}
{{- $named = or $named (eq .operator "In") (and (eq .operator "Exists") (ne .key "kubernetes.io/metadata.name")) }}
{{- end }}
{{- if not $named -}}
admits any namespace, where a pod can give itself any label; name your proxy's namespace in its namespaceSelector
{{- end }}
{{- else if not (kindIs "map" .podSelector) -}}
names nobody in particular; give it a namespaceSelector and a podSelector for your proxy
{{- end }}
{{- end }}

{{- if .Values.server.trustedUserHeader }}
{{- $risk := "With server.trustedUserHeader, whoever reaches the server can read the catalog" }}
{{- if not .Values.networkPolicy.enabled }}
{{- fail (printf "%s. Set networkPolicy.enabled=true, and list only your proxy in networkPolicy.apiFrom." $risk) }}
{{- end }}
{{- range $index, $peer := .Values.networkPolicy.apiFrom }}
{{- with include "headwater.openToAll" $peer }}
{{- fail (printf "%s, and networkPolicy.apiFrom[%d] %s." $risk $index .) }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "headwater.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headwater.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "headwater.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels: {{- include "headwater.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.apiFrom }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- /* Any pod can give itself this label, so these ports serve nothing without a Job's token. */}}
    - ports: [{port: 8081}, {port: 8082}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{key: headwater.dev/owner-uid, operator: Exists}]
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: 9090}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
