apiVersion: v1
kind: PersistentVolumeClaim
base:
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 1Gi}}
valid:
  - spec: {resources: {requests: {storage: 1024Mi}}}
  - spec: {resources: {requests: {storage: 1.5Gi}}}
  - spec: {accessModes: [ReadWriteMany, ReadOnlyMany]}
  - spec: {storageClassName: fast}
  - spec: {volumeMode: Block}
  - spec: {volumeName: hold-one}
  - spec: {selector: {matchLabels: {deck: lower}}}
invalid:
  - spec: {accessModes: []}
  - spec: {accessModes: [WriteOnly]}
  - spec: {resources: null}
  - spec: {resources: {requests: {storage: "0"}}}
  - spec: {resources: {requests: {storage: plenty}}}
  - spec: {volumeMode: Tape}
  - spec: {storageClassName: Not_A_Name}
statuses:
  - status: {phase: Lost}
  - status: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}
  - status: {capacity: {storage: "-1"}}
