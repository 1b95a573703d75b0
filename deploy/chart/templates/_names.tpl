{{/* The prefix of every name. A release's name has at most 53 characters, and the longest suffix 11. */}}
{{- define "decklog.name" -}}
{{ .Release.Name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "decklog.keysSecret" -}}
{{ .Values.keys.secret | default (printf "%s-keys" (include "decklog.name" .)) }}
{{- end }}

{{- define "decklog.host" -}}
{{ include "decklog.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The templates below take the root context, with the component's name added as .component. */}}

{{- define "decklog.selector" -}}
app.kubernetes.io/name: decklog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "decklog.metadata" -}}
name: {{ include "decklog.name" . }}-{{ .component }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "decklog.selector" . | nindent 2 }}
{{- end }}

{{/* The Secret, and the key in it, by which a client verifies the gateway. With no key it uses the system's authorities. */}}
{{- define "decklog.authority" -}}
{{- if .Values.tls.secret -}}
{{ dict "secret" .Values.tls.secret "key" .Values.tls.caKey | toYaml }}
{{- else -}}
{{ dict "secret" (include "decklog.keysSecret" .) "key" "ca.crt" | toYaml }}
{{- end -}}
{{- end }}
