{{/* The controller's flags that shape its Jobs. */}}
{{- define "headwater.jobArgs" -}}
{{- $jobs := .Values.jobs -}}
{{- /* Where a policy says who may reach the API, Jobs are not among them. */ -}}
- --result-url=http://{{ include "headwater.host" . }}:{{ ternary 8081 8080 .Values.networkPolicy.enabled }}
- --job-probe-port=8082
- --job-image={{ include "headwater.image" . }}
{{- range $engine := list "postgres" "mysql" "mariadb" "mssql" }}
- --{{ $engine }}-image={{ include "headwater.fromRegistry" (list $ (get $jobs (printf "%sImage" $engine))) }}
{{- end }}
- --job-timeout={{ int $jobs.timeoutSeconds }}
{{- with $jobs.gitPollSeconds }}
- --git-poll={{ int . }}
{{- end }}
- --max-jobs={{ int $jobs.maxAtOnce }}
{{- range .Values.imagePullSecrets }}
- --job-pull-secret={{ . }}
{{- end }}
{{- if not .Values.podSecurityContext.runAsUser }}
- --no-job-user-ids
{{- end }}
{{- if not $jobs.discovery }}
- --no-discovery
{{- end }}
{{- with $jobs.podTemplate }}
- {{ printf "--job-pod-template=%s" (toJson .) | replace "$" "$$" | quote }}
{{- end }}
{{- /* Only false opts out. The value is missing after `helm upgrade --reuse-values`. */}}
{{- if eq (toString $jobs.networkPolicy.requireEnforcement) "false" }}
- --no-job-require-enforcement
{{- end }}
{{- if $jobs.networkPolicy.enabled }}
{{- range $key, $value := include "headwater.selectorLabels" . | fromYaml }}
- --server-label={{ $key }}={{ $value }}
{{- end }}
{{- range $jobs.networkPolicy.gitCidrs }}
- --job-git-cidr={{ . }}
{{- end }}
{{- range $jobs.networkPolicy.dnsPorts }}
- --job-dns-port={{ int . }}
{{- end }}
{{- end }}
{{- end }}
