- name: first form
  resource: events
  steps:
    - create: {involvedObject: {kind: Service, name: web, namespace: elsewhere}}
      refused: [involvedObject.namespace Invalid]
    - name: "system:web.1"
      create:
        involvedObject: {kind: Service, name: web, namespace: default, uid: u1, fieldPath: spec}
        source: {component: mate, host: deck}
        reason: Moved
        type: Normal
        message: " all well\n"
        count: 4
      row:
        {Last Seen: <unknown>, Type: Normal, Reason: Moved, Object: service/web, Subobject: spec,
         Source: "mate, deck", Message: all well, First Seen: <unknown>, Count: 4, Name: "system:web.1"}
    - replace: {involvedObject: {kind: Node}, reportingComponent: cook}
      row: {Object: node, Source: cook, Count: 1}
      selects:
        "involvedObject.kind=Service,involvedObject.name=web,involvedObject.namespace=default,involvedObject.uid=u1":
          ["system:web.1"]
        involvedObject.name=other: []
        involvedObject.kind=Node: [a]
        source=mate: ["system:web.1"]
        source=cook: [a]

- name: with eventTime
  resource: events
  steps:
    - create: {eventTime: "2020-01-02T03:04:05.000000Z", involvedObject: {namespace: default}}
      refused:
        [reportingComponent Required, reportingComponent Invalid, reportingInstance Required, action Required, reason Required]
    - create:
        eventTime: "2020-01-02T03:04:05.000000Z"
        involvedObject: {namespace: default}
        reportingComponent: example.com/mate
        reportingInstance: deck
        action: Move
        reason: Moved
        series: {count: 7, lastObservedTime: "2999-01-02T03:04:05.000000Z"}
      row: {Source: "example.com/mate, deck", Count: 7, Last Seen: <invalid>}
