{{- /*
The job migrates the database before any new pod starts. It also makes the keys, in the cluster rather than in a template,
so they are in no release record, and rendering the chart again cannot replace them. Its rights last only while it runs.
*/}}
{{- $init := merge (dict "component" "init") . }}
{{- define "decklog.hook" -}}
{{ include "decklog.metadata" . }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "decklog.hook" $init | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "decklog.hook" $init | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, update], resourceNames: [{{ include "decklog.keysSecret" . | quote }}]}
  {{- /* Kubernetes cannot narrow a create to one name. */}}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "decklog.hook" $init | nindent 2 }}
    helm.sh/hook-weight: "1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "decklog.name" . }}-init}
subjects:
  - {kind: ServiceAccount, name: {{ include "decklog.name" . }}-init, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "decklog.hook" $init | nindent 2 }}
    helm.sh/hook-weight: "2"
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ .Values.init.deadlineSeconds | int }}
  template: {{- include "decklog.pod" $init | nindent 4 }}
