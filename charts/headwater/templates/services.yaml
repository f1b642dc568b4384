apiVersion: v1
kind: Service
metadata:
  name: {{ include "headwater.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headwater.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "headwater.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "headwater.apiComponent" . }}
  {{- /* So that a Job tests its NetworkPolicy on IPv4 and IPv6, where the cluster has both. */}}
  ipFamilyPolicy: PreferDualStack
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: job-results, port: 8081, targetPort: job-results}
    - {name: job-probe, port: 8082, targetPort: job-probe}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "headwater.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headwater.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller
spec:
  selector:
    {{- include "headwater.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: controller
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
