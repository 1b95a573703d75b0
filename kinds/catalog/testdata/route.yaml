- name: generated host
  resource: routes.route.openshift.io
  steps:
    - name: a.b
      create: {spec: {to: {name: web}}, status: {ingress: [{host: forged.example}]}}
      want:
        metadata: {annotations: {openshift.io/host.generated: "true"}}
        spec: {host: a-b-default.router.default.svc.cluster.local, wildcardPolicy: None, to: {kind: Service, weight: 100}}
        status: {ingress: null}
      row: {Host/Port: a-b-default.router.default.svc.cluster.local, Services: web, Port: <all>, Termination: "", Wildcard: None}
    - resource: ingresses.config.openshift.io
      name: cluster
      patch: {spec: {domain: apps.example.com}}
    - name: a.b
      replace: {spec: {to: {name: web}}}
      unchanged: true
      want:
        metadata: {annotations: {openshift.io/host.generated: "true"}}
        spec: {host: a-b-default.router.default.svc.cluster.local}
    - name: a.b
      patch: {spec: {host: shop.example.com}}
      want: {metadata: {annotations: {openshift.io/host.generated: null}}}
    - create: {spec: {to: {name: api}, path: /v1}}
      want: {spec: {host: a-default.apps.example.com}}
      selects: {spec.host=shop.example.com: [a.b], spec.path=/v1: [a], spec.to.name=web: [a.b]}
    - resource: ingresses.config.openshift.io
      name: cluster
      patch: {spec: {appsDomain: own.example.com}}
    - name: b
      create: {spec: {to: {name: web}}}
      want: {spec: {host: b-default.own.example.com}}
    - name: c
      create: {spec: {to: {name: web}, subdomain: shop}}
      want: {spec: {host: null}}
    - name: a-name-that-is-too-long-to-share-a-label-with-its-namespace
      create: {spec: {to: {name: web}}}
      refused: [spec.host Invalid]

- name: domain
  resource: ingresses.config.openshift.io
  steps:
    - name: cluster
      patch: {spec: {domain: Not A Domain, appsDomain: "-"}}
      refused: [spec.domain Invalid, spec.appsDomain Invalid]
      want: {spec: {domain: router.default.svc.cluster.local}}
    - create: {}
      refused: [metadata.name Invalid]

- name: backends and wildcards
  resource: routes.route.openshift.io
  steps:
    - create:
        spec:
          host: Shop_
          path: v1
          port: {targetPort: 70000}
          wildcardPolicy: All
          to: {kind: Pod, weight: 257}
          alternateBackends: [{name: a}, {name: b}, {name: c, weight: -1}, {}]
      refused:
        - spec.host Invalid
        - spec.path Invalid
        - spec.port.targetPort Invalid
        - spec.wildcardPolicy NotSupported
        - spec.to.kind NotSupported
        - spec.to.name Required
        - spec.to.weight Invalid
        - spec.alternateBackends TooMany
        - spec.alternateBackends[2].weight Invalid
        - spec.alternateBackends[3].name Required
    - create: {spec: {to: {name: web}, wildcardPolicy: Subdomain}}
      refused: [spec.host Required]
    - create:
        spec:
          host: www.example.com
          wildcardPolicy: Subdomain
          port: {targetPort: http}
          to: {name: blue}
          alternateBackends: [{name: green, weight: 25}, {name: red, weight: 0}]
      row: {Services: "blue(80%),green(20%),red(0%)", Port: http, Wildcard: Subdomain}
    - patch: {spec: {wildcardPolicy: None}}
      refused: [spec.wildcardPolicy Invalid]

- name: terminations
  resource: routes.route.openshift.io
  steps:
    - create: {spec: {to: {name: web}, tls: {insecureEdgeTerminationPolicy: Redirect}}}
      row: {Termination: edge/Redirect}
    - patch: {spec: {tls: {termination: none, insecureEdgeTerminationPolicy: Never}}}
      refused: [spec.tls.termination NotSupported, spec.tls.insecureEdgeTerminationPolicy NotSupported]
    - patch: {spec: {path: /a, tls: {termination: PassThrough, insecureEdgeTerminationPolicy: Allow, externalCertificate: {name: a}}}}
      refused: [spec.path Forbidden, spec.tls.externalCertificate Forbidden, spec.tls.insecureEdgeTerminationPolicy NotSupported]
    - patch: {spec: {tls: {termination: Reencrypt, insecureEdgeTerminationPolicy: null}}}
      row: {Termination: reencrypt}

- name: headers
  resource: routes.route.openshift.io
  steps:
    - create:
        spec:
          to: {name: web}
          httpHeaders:
            actions:
              request: [{name: Cookie, action: {type: Delete}}, {name: X-A, action: {type: Set}}, {name: x-a, action: {}}]
              response: [{name: X-B, action: {type: Set, set: {value: "a\r\nb: c"}}}]
      refused:
        - spec.httpHeaders.actions.request[0].name Invalid
        - spec.httpHeaders.actions.request[1].action.set Required
        - spec.httpHeaders.actions.request[2].name Duplicate
        - spec.httpHeaders.actions.request[2].action.type Required
        - spec.httpHeaders.actions.response[0].action.set.value Invalid
    - create: {spec: {to: {name: web}, httpHeaders: {actions: {response: [{name: X-B, action: {type: Set, set: {value: b}}}]}}}}

- name: status
  resource: routes.route.openshift.io
  steps:
    - create: {spec: {host: a.example, to: {name: web}}}
    - subresource: status
      patch: {spec: {host: b.example}, status: {ingress: [{host: a.example, routerName: one}]}}
      want: {spec: {host: a.example}}
      row: {Host/Port: Pending}
    - subresource: status
      patch: {status: {ingress: [&taken {host: a.example, conditions: [{type: Admitted, status: "False", reason: HostAlreadyClaimed}]}]}}
      row: {Host/Port: HostAlreadyClaimed}
    - subresource: status
      patch: {status: {ingress: [*taken, &served {host: a.example, conditions: [{type: Admitted, status: "True"}]}]}}
      row: {Host/Port: a.example ... 1 rejected}
    - subresource: status
      patch: {status: {ingress: [{host: a.inside, conditions: [{type: Admitted, status: "True"}]}, *served]}}
      row: {Host/Port: a.example ... 1 more}
    - replace: {spec: {to: {name: api}}}
      row: {Host/Port: a.example ... 1 more, Services: api}
