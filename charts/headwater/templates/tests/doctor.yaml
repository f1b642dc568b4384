apiVersion: v1
kind: Pod
metadata:
  name: {{ include "headwater.name" . }}-doctor
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headwater.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "headwater.podSpec" (list . "controller") | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: doctor
      {{- include "headwater.container" . | nindent 6 }}
      args: [doctor, "--catalog=http://{{ include "headwater.host" . }}:8080"]
      env: {{- include "headwater.scopeEnv" . | nindent 8 }}
      resources: {{- toYaml .Values.controller.resources | nindent 8 }}
