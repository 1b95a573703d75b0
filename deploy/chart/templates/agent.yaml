{{- /* The agent runs what users wrote, so it gets none of the services' Secrets or variables. */}}
{{- $this := merge (dict "component" "agent") . }}
{{- $agent := .Values.agent }}
{{- $authority := include "decklog.authority" . | fromYaml }}
{{- if $agent.replicas }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "decklog.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $agent.replicas }}
  selector:
    matchLabels: {{- include "decklog.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "decklog.selector" $this | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "decklog.name" . }}-agent
      automountServiceAccountToken: {{ $agent.inCluster }}
      {{- include "decklog.confinement" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "decklog.container" $this | nindent 10 }}
          env:
            - name: DECKLOG_SERVER
              value: {{ $agent.server | default (printf "https://%s:%v" (include "decklog.host" .) .Values.service.port) | quote }}
            - {name: DECKLOG_TOKEN_FILE, value: /etc/decklog/token/{{ $agent.tokenKey }}}
            {{- if $authority.key }}
            - {name: DECKLOG_CA_FILE, value: /etc/decklog/authority/ca.crt}
            {{- end }}
            - {name: DECKLOG_CONTROL_NAMESPACE, value: {{ quote $agent.controlNamespace }}}
            - {name: DECKLOG_CLUSTER_SERVICE_ACCOUNT, value: {{ quote $agent.inCluster }}}
            - {name: DECKLOG_CACHE_DIR, value: /tmp/cache}
            - {name: DECKLOG_LOG_FORMAT, value: {{ .Values.log.format }}}
            - {name: DECKLOG_LOG_LEVEL, value: {{ .Values.log.level }}}
            - {name: DECKLOG_HEALTH_LISTEN, value: ":8080"}
            {{- if .Values.metrics.enabled }}
            - {name: DECKLOG_METRICS_LISTEN, value: ":9090"}
            {{- end }}
            {{- range $agent.env }}
            - {{ toJson . }}
            {{- end }}
          {{- include "decklog.ports" $this | nindent 10 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: token, mountPath: /etc/decklog/token, readOnly: true}
            {{- if $authority.key }}
            - {name: authority, mountPath: /etc/decklog/authority, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - name: token
          secret:
            secretName: {{ required "set agent.secret to a Secret that holds a token from `decklog agent token`" $agent.secret | quote }}
            defaultMode: 0440
        {{- if $authority.key }}
        - name: authority
          secret:
            secretName: {{ quote $authority.secret }}
            defaultMode: 0440
            items: [{key: {{ quote $authority.key }}, path: ca.crt}]
        {{- end }}
{{- end }}
