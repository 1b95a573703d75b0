- name: checks
  resource: persistentvolumeclaims
  steps:
    - create: {}
      refused: [spec.accessModes Required, "spec.resources[storage] Required"]
    - create:
        spec:
          accessModes: [Sometimes]
          resources: {requests: {storage: "0"}}
          storageClassName: Not_A_Name
          volumeMode: Tape
      refused:
        [spec.accessModes NotSupported, "spec.resources[storage] Invalid", spec.storageClassName Invalid,
         spec.volumeMode NotSupported]
    - create: {spec: {accessModes: [ReadWriteOncePod, ReadOnlyMany], resources: {requests: {storage: 1Gi}}}}
      refused: [spec.accessModes Forbidden]

- name: life
  resource: persistentvolumeclaims
  steps:
    - create:
        spec:
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 2048Mi}}
          dataSource: {kind: PersistentVolumeClaim, name: seed}
        status: {phase: Bound}
      want:
        spec:
          volumeMode: Filesystem
          resources: {requests: {storage: 2Gi}}
          dataSourceRef: {kind: PersistentVolumeClaim, name: seed}
        status: {phase: Pending}
      row:
        {Status: Pending, Volume: "", Capacity: "", Access Modes: "", StorageClass: "", VolumeAttributesClass: <unset>,
         VolumeMode: Filesystem}
    - patch: {spec: {accessModes: [ReadWriteMany]}}
      refused: [spec Forbidden]
    - patch: {spec: {volumeName: disk, storageClassName: fast}}
      row: {Volume: disk, Capacity: "0", StorageClass: fast}
    - patch: {spec: {volumeName: other}}
      refused: [spec Forbidden]
    - patch: {status: {phase: Bound, capacity: {storage: 2Gi}, accessModes: [ReadWriteMany, ReadWriteOnce]}}
      subresource: status
      row: {Status: Bound, Capacity: 2Gi, Access Modes: "RWO,RWX"}
    - patch: {spec: {resources: {requests: {storage: 1Gi}}}}
      refused: [spec.resources.requests.storage Forbidden]
