apiVersion: coordination.k8s.io/v1
kind: Lease
base: {}
valid:
  - spec: {holderIdentity: bosun, leaseDurationSeconds: 15}
  - spec: {holderIdentity: mate, leaseTransitions: 1}
  - spec: {holderIdentity: ""}
  - spec: {holderIdentity: null}
  - spec: {acquireTime: "2026-01-15T09:30:00.000001Z"}
  - spec: {renewTime: "2026-01-15T11:30:00.500000+02:00"}
invalid:
  - spec: {leaseDurationSeconds: 0}
  - spec: {leaseTransitions: -1}
  - spec: {renewTime: "2026-01-15T09:30:00Z"}
  - spec: {holder: bosun}
jsonPatches:
  - [{op: test, path: /spec/holderIdentity, value: bosun}, {op: replace, path: /spec/holderIdentity, value: mate}]
