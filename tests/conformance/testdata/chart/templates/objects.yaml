apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  revision: {{ .Values.revision | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  revision: {{ .Values.revision | b64enc }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ .Release.Name }}
spec:
  project: default
  source:
    repoURL: https://git.example/shop.git
    path: deploy
    targetRevision: {{ .Values.revision | quote }}
  destination:
    name: in-cluster
    namespace: shop
{{- if .Values.service }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports:
    - port: 80
{{- end }}
