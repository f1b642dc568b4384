{{/* Short enough that the longest suffix still fits in 63 characters. */}}
{{- define "headwater.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headwater" .Release.Name) (contains "headwater" .Release.Name) -}}
{{- if gt (len $name) 50 }}{{ $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 6) }}{{ end -}}
{{- $name | replace "." "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases could have the same name. */}}
{{- define "headwater.globalName" -}}
{{- $name := include "headwater.name" . -}}
{{- ternary $name (printf "%s-%s" $name .Release.Namespace) (eq $name .Release.Namespace) -}}
{{- end }}

{{/* With SQLite, the controller's pod serves the API too. */}}
{{- define "headwater.apiComponent" -}}
{{- ternary "controller" "server" (empty .Values.database.existingSecret) -}}
{{- end }}

{{- define "headwater.host" -}}
{{ include "headwater.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "headwater.selectorLabels" -}}
app.kubernetes.io/name: headwater
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "headwater.labels" -}}
{{ include "headwater.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ IMAGE). imageRegistry takes the place of a registry that the image names itself. */}}
{{- define "headwater.fromRegistry" -}}
{{- with (first .).Values.imageRegistry -}}
{{ trimSuffix "/" . }}/{{ regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" (last $) "" }}
{{- else -}}
{{ last . }}
{{- end -}}
{{- end }}

{{- define "headwater.image" -}}
{{ include "headwater.fromRegistry" (list . .Values.image.repository) }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}
