{{- /* A role and its binding. Takes root, name, component, rules, and a namespace unless it is cluster-wide. */}}
{{- define "headwater.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $object := list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ include "headwater.globalName" $.root }}-{{ $.name }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "headwater.labels" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules: {{- include $.rules $.root | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "headwater.globalName" $.root }}-{{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "headwater.name" $.root }}-{{ $.component }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "headwater.reconcileRules" -}}
- apiGroups: [headwater.dev]
  resources: [workspaces, sources, dataassets, lineagelinks, databaseproxies]
  verbs: [get, list, watch]
- apiGroups: [headwater.dev]
  resources: [workspaces/status, sources/status, dataassets/status, lineagelinks/status, databaseproxies/status]
  verbs: [patch]
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [events], verbs: [create, list]}
{{- if .Values.jobs.networkPolicy.enabled }}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, create, patch, delete]}
{{- end }}
{{- end }}

{{- /* To tell what was deleted along with its CRD or its namespace. A Role would go with the namespace. */}}
{{- define "headwater.lifetimeRules" -}}
- apiGroups: [""]
  resources: [namespaces]
  {{- with .Values.watch.namespaces }}
  resourceNames: {{ toJson . }}
  {{- end }}
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range list "workspaces" "sources" "dataassets" "lineagelinks" "databaseproxies" }}
    - {{ . }}.headwater.dev
    {{- end }}
  verbs: [get]
{{- end }}

{{- define "headwater.electionRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
{{- end }}

{{- define "headwater.jobResultRules" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
{{- end }}

{{- if .Values.rbac.create }}
{{- range .Values.watch.namespaces | default (list "") }}
{{- include "headwater.grant" (dict "root" $ "name" "reconcile" "component" "controller" "rules" "headwater.reconcileRules" "namespace" .) }}
{{- end }}
{{- include "headwater.grant" (dict "root" . "name" "lifetimes" "component" "controller" "rules" "headwater.lifetimeRules") }}
{{- include "headwater.grant" (dict "root" . "name" "job-results" "component" (include "headwater.apiComponent" .) "rules" "headwater.jobResultRules") }}
{{- if .Values.database.existingSecret }}
{{- include "headwater.grant" (dict "root" . "name" "election" "component" "controller" "rules" "headwater.electionRules" "namespace" .Release.Namespace) }}
{{- end }}
{{- end }}
