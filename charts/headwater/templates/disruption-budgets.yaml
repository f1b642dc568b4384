{{- range $component := list "controller" "server" }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int (get $.Values $component).replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "headwater.name" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "headwater.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headwater.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}
