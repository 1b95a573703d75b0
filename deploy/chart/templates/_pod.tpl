{{/* The pod of one component. It takes the root context, with the component's name added as .component. */}}
{{- define "decklog.pod" -}}
{{- $secrets := include "decklog.secrets" . | fromYaml -}}
{{- $init := eq .component "init" -}}
metadata:
  labels: {{- include "decklog.selector" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if $init }}
  restartPolicy: Never
  serviceAccountName: {{ include "decklog.name" . }}-init
  {{- else }}
  serviceAccountName: {{ include "decklog.name" . }}-services
  {{- /* A write in flight has 15 seconds left at most. */}}
  terminationGracePeriodSeconds: {{ add 30 .Values.gateway.drainDelaySeconds }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "decklog.selector" . | nindent 10 }}
  {{- end }}
  automountServiceAccountToken: {{ $init }}
  {{- include "decklog.confinement" . | nindent 2 }}
  containers:
    - name: {{ .component }}
      {{- include "decklog.container" . | nindent 6 }}
      env:
        {{- range $name, $value := include "decklog.settings" . | fromYaml }}
        - {name: DECKLOG_{{ $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
      {{- if not $init }}
      {{- include "decklog.ports" . | nindent 6 }}
      {{- end }}
      volumeMounts:
        - {name: keys, mountPath: /var/lib/decklog, readOnly: {{ not $init }}}
        {{- range $name, $_ := $secrets }}
        - {name: {{ $name }}, mountPath: /etc/decklog/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - name: keys
      {{- if $init }}
      emptyDir: {medium: Memory, sizeLimit: 4Mi}
      {{- else }}
      secret:
        secretName: {{ include "decklog.keysSecret" . | quote }}
        defaultMode: 0440
        {{- if ne .component "gateway" }}
        items: [{key: seal.key, path: seal.key}]
        {{- end }}
      {{- end }}
    {{- range $name, $secret := $secrets }}
    - name: {{ $name }}
      secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
    {{- end }}
{{- end }}

{{/* The health port opens at once, so a service that waits for Postgres or loads a large state is not restarted. */}}
{{- define "decklog.ports" -}}
{{- $query := list -}}
ports:
  - {name: health, containerPort: 8080}
  {{- if .Values.metrics.enabled }}
  - {name: metrics, containerPort: 9090}
  {{- end }}
  {{- if eq .component "gateway" }}
  - {name: https, containerPort: {{ .Values.gateway.port }}}
  {{- range .Values.gateway.readyWithout }}
  {{- $query = append $query (printf "exclude=%s" .) }}
  {{- end }}
  {{- end }}
livenessProbe:
  httpGet: {port: health, path: /livez}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {port: health, path: "/readyz{{ if $query }}?{{ join "&" $query }}{{ end }}"}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 2
{{- end }}

{{/* What every pod has. A Service named decklog would otherwise set variables that begin with DECKLOG_. */}}
{{- define "decklog.confinement" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $setting := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with index $.Values $setting }}
{{ $setting }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "decklog.container" -}}
image: {{ required "set image to one that is built from deploy/Dockerfile" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
command: [decklog, {{ .component }}]
resources: {{ toJson (index .Values .component).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
