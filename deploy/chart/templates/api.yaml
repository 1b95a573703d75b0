{{- $gateway := merge (dict "component" "gateway") . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "decklog.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decklog.selector" $gateway | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "decklog.selector" $gateway | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.service.port }}, targetPort: https}
