- name: defaults
  resource: namespaces
  steps:
    - create: {metadata: {labels: {kubernetes.io/metadata.name: other}}, status: {phase: Terminating}}
      want:
        metadata: {labels: {kubernetes.io/metadata.name: a}, generation: null}
        spec: {finalizers: [kubernetes]}
        status: {phase: Active}
      row: {Name: a, Status: Active, Age: 60m}
      selects: {"metadata.name=a,status.phase=Active": [a], status.phase=Terminating: []}
    - patch: {metadata: {labels: null}}
      unchanged: true
    - patch: {spec: {finalizers: []}}
      want: {spec: {finalizers: [kubernetes]}}
      unchanged: true
    - patch: {status: {phase: Terminating}}
      subresource: status
      refused: [status.Phase Invalid]
    - name: no.dots
      create: {}
      refused: [metadata.name Invalid]
