{{/* The Secrets that a component mounts, by their directory in /etc/decklog. */}}
{{- define "decklog.secrets" -}}
database: {{ required "set database.secret to a Secret that holds the URL of Postgres" .Values.database.secret | quote }}
{{- if ne .component "init" }}
nats: {{ required "set nats.secret to a Secret that holds the URL of NATS" .Values.nats.secret | quote }}
{{- end }}
{{- if and .Values.tls.secret (has .component (list "init" "gateway")) }}
tls: {{ quote .Values.tls.secret }}
{{- end }}
{{- if and .Values.oidc.issuer .Values.oidc.secret (eq .component "gateway") }}
oidc: {{ quote .Values.oidc.secret }}
{{- end }}
{{- end }}

{{/* A component's variables, less their DECKLOG_. */}}
{{- define "decklog.settings" -}}
DATA_DIR: /var/lib/decklog
DATABASE_URL_FILE: /etc/decklog/database/{{ .Values.database.urlKey }}
LOG_FORMAT: {{ .Values.log.format }}
LOG_LEVEL: {{ .Values.log.level }}
{{- if eq .component "init" }}
KEYS_SECRET: {{ include "decklog.keysSecret" . | quote }}
{{ include "decklog.settings.api" . }}
{{- else }}
{{ include "decklog.settings.service" . }}
{{- end }}
{{- if eq .component "gateway" }}
DRAIN_DELAY: {{ .Values.gateway.drainDelaySeconds }}s
{{ include "decklog.settings.api" . }}
{{ include "decklog.settings.oidc" . }}
{{- end }}
{{- end }}

{{- define "decklog.settings.service" -}}
HEALTH_LISTEN: ":8080"
{{- $nats := .Values.nats }}
{{- range $name, $key := dict "URL" $nats.urlKey "CA" $nats.caKey "CERT" $nats.certKey "KEY" $nats.keyKey
    "CREDENTIALS" $nats.credentialsKey "NKEY" $nats.nkeyKey }}
{{- if $key }}
NATS_{{ $name }}_FILE: /etc/decklog/nats/{{ $key }}
{{- end }}
{{- end }}
{{- if .Values.metrics.enabled }}
METRICS_LISTEN: ":9090"
{{- end }}
{{- if .Values.tracing.endpoint }}
OTLP_ENDPOINT: {{ quote .Values.tracing.endpoint }}
TRACE_RATIO: {{ quote .Values.tracing.ratio }}
{{- end }}
{{- end }}

{{/* The init job and the gateways must agree on these, since the gateways cannot write to the data directory. */}}
{{- define "decklog.settings.api" -}}
LISTEN: ":{{ .Values.gateway.port }}"
{{- if .Values.tls.secret }}
{{- if .Values.tls.hosts }}
{{- fail "tls.hosts cannot add names to the certificate in tls.secret" }}
{{- end }}
TLS_CERT_FILE: /etc/decklog/tls/tls.crt
TLS_KEY_FILE: /etc/decklog/tls/tls.key
{{- with .Values.tls.caKey }}
TLS_CA_FILE: /etc/decklog/tls/{{ . }}
{{- end }}
{{- else }}
{{- $host := include "decklog.host" . }}
{{- $own := list (include "decklog.name" .) (trimSuffix ".svc" $host) $host (printf "%s.cluster.local" $host) }}
TLS_SAN: {{ concat $own .Values.tls.hosts | join "," | quote }}
{{- end }}
{{- end }}

{{- define "decklog.settings.oidc" -}}
{{- with .Values.oidc }}
{{- if .issuer }}
OIDC_ISSUER: {{ quote .issuer }}
OIDC_CLIENT_ID: {{ required "oidc.issuer needs oidc.clientID" .clientID | quote }}
{{- if and .secret .clientSecretKey }}
OIDC_CLIENT_SECRET_FILE: /etc/decklog/oidc/{{ .clientSecretKey }}
{{- end }}
{{- if and .secret .caKey }}
OIDC_CA_FILE: /etc/decklog/oidc/{{ .caKey }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
