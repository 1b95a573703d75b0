{{- /* The builder runs nothing in its own pod: builds run on the engine that it is given. */}}
{{- $this := merge (dict "component" "builder") . }}
{{- $builder := .Values.builder }}
{{- $authority := include "decklog.authority" . | fromYaml }}
{{- $mounted := dict "engine" $builder.engineTLSSecret "registry" $builder.registrySecret }}
{{- if $builder.replicas }}
{{- $_ := set $mounted "token" (required "set builder.secret to a Secret that holds a token from `decklog builder token`" $builder.secret) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $builder.replicas }}
  selector:
    matchLabels: {{- include "decklog.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "decklog.selector" $this | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "decklog.name" . }}-builder
      automountServiceAccountToken: false
      {{- include "decklog.confinement" . | nindent 6 }}
      containers:
        - name: builder
          {{- include "decklog.container" $this | nindent 10 }}
          env:
            - name: DECKLOG_SERVER
              value: {{ $builder.server | default (printf "https://%s:%v" (include "decklog.host" .) .Values.service.port) | quote }}
            - {name: DECKLOG_TOKEN_FILE, value: /etc/decklog/token/{{ $builder.tokenKey }}}
            {{- if $authority.key }}
            - {name: DECKLOG_CA_FILE, value: /etc/decklog/authority/ca.crt}
            {{- end }}
            - {name: DECKLOG_CONCURRENCY, value: {{ quote $builder.concurrency }}}
            {{- if $builder.concurrency }}
            - name: DECKLOG_ENGINE
              value: {{ required "set builder.engine to a container engine's URL, or builder.concurrency to 0" $builder.engine | quote }}
            {{- end }}
            {{- if $builder.engineTLSSecret }}
            - {name: DECKLOG_ENGINE_TLS_DIR, value: /etc/decklog/engine}
            {{- end }}
            {{- if $builder.registrySecret }}
            - {name: DECKLOG_REGISTRY_AUTH_FILE, value: /etc/decklog/registry/.dockerconfigjson}
            {{- end }}
            - {name: DECKLOG_CACHE_DIR, value: /tmp/cache}
            - {name: DECKLOG_LOG_FORMAT, value: {{ .Values.log.format }}}
            - {name: DECKLOG_LOG_LEVEL, value: {{ .Values.log.level }}}
            - {name: DECKLOG_HEALTH_LISTEN, value: ":8080"}
            {{- if .Values.metrics.enabled }}
            - {name: DECKLOG_METRICS_LISTEN, value: ":9090"}
            {{- end }}
            {{- range $builder.env }}
            - {{ toJson . }}
            {{- end }}
          {{- include "decklog.ports" $this | nindent 10 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- range $name, $secret := $mounted }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/decklog/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if $authority.key }}
            - {name: authority, mountPath: /etc/decklog/authority, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- range $name, $secret := $mounted }}
        {{- if $secret }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- end }}
        {{- if $authority.key }}
        - name: authority
          secret:
            secretName: {{ quote $authority.secret }}
            defaultMode: 0440
            items: [{key: {{ quote $authority.key }}, path: ca.crt}]
        {{- end }}
{{- end }}
