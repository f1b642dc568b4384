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
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{key: headwater.dev/owner-uid, operator: Exists}]
        {{- with .Values.networkPolicy.apiFrom }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: 9090}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
