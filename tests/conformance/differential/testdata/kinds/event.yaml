apiVersion: v1
kind: Event
base:
  involvedObject: {apiVersion: v1, kind: ConfigMap, name: shop, namespace: $NAMESPACE}
valid:
  - {reason: Inspected, type: Normal, message: all in order}
  - {reason: Leaking, type: Warning, count: 2}
  - {firstTimestamp: "2026-01-15T09:30:00Z", lastTimestamp: "2026-01-15T11:31:00+02:00"}
  - source: {component: inspector}
  - involvedObject: {kind: Secret, name: login, namespace: $NAMESPACE}
  - {eventTime: "2026-01-15T09:30:00.000001Z", reportingComponent: example.com/mate, reportingInstance: one, action: Inspect, reason: Routine}
invalid:
  - involvedObject: {namespace: elsewhere}
  - eventTime: "2026-01-15T09:30:00.000001Z"
  - count: twice
  - severity: high
fieldSelectors:
  - involvedObject.kind=ConfigMap,involvedObject.name=shop,involvedObject.namespace=$NAMESPACE
  - involvedObject.uid=
  - reason=Inspected
  - type!=Normal
  - source=inspector
  - reportingComponent=example.com/mate
