{{- /* Roles for people. None lets them write status, which only the operator may. */}}
{{- if .Values.rbac.create }}
{{- $plain := list "workspaces" "sources" "dataassets" "lineagelinks" }}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- $roles := list
  (dict "name" "view" "into" "view" "resources" (append $plain "databaseproxies") "verbs" $read)
  (dict "name" "edit" "into" "edit" "resources" $plain "verbs" $write)
  (dict "name" "edit-database-proxies" "into" (ternary "edit" "" .Values.rbac.aggregateDatabaseProxies) "resources" (list "databaseproxies") "verbs" $write)
}}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "headwater.globalName" $ }}-{{ .name }}
  labels:
    {{- include "headwater.labels" $ | nindent 4 }}
    {{- if and $.Values.rbac.aggregate .into }}
    rbac.authorization.k8s.io/aggregate-to-{{ .into }}: "true"
    {{- end }}
rules:
  - {apiGroups: [headwater.dev], resources: {{ toJson .resources }}, verbs: {{ toJson .verbs }}}
{{- end }}
{{- end }}
