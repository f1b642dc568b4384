{{- range uniq (list "controller" (include "headwater.apiComponent" .)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "headwater.name" $ }}-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "headwater.labels" $ | nindent 4 }}
{{- end }}
