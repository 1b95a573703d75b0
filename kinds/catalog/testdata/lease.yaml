- name: Lease
  resource: leases.coordination.k8s.io
  steps:
    - create: {spec: {leaseDurationSeconds: 0, leaseTransitions: -1}}
      refused: [spec.leaseDurationSeconds Invalid, spec.leaseTransitions Invalid]
    - replace: {spec: {holderIdentity: bosun, renewTime: "2020-01-02T03:04:05.678901Z"}}
      want: {spec: {renewTime: "2020-01-02T03:04:05.678901Z"}}
      row: {Holder: bosun}
    - replace: {spec: {holderIdentity: mate}}
      refused: [metadata.resourceVersion Invalid]
