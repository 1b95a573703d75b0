apiVersion: v1
kind: ServiceAccount
metadata: {{- include "decklog.metadata" (merge (dict "component" "services") .) | nindent 2 }}
automountServiceAccountToken: false
{{- range $component := list "gateway" "handler" "controller" "projector" "feed" }}
{{- $this := merge (dict "component" $component) $ }}
{{- with (index $.Values $component).replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
spec:
  replicas: {{ . }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "decklog.selector" $this | nindent 6 }}
  template: {{- include "decklog.pod" $this | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* While Postgres is down no pod is ready, and that must not hold up the draining of a node. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "decklog.selector" $this | nindent 6 }}
{{- end }}
{{- end }}
