apiVersion: v1
kind: ConfigMap
metadata: {name: search}
data:
  languages: en,de,fr
  resultsPerPage: "24"
