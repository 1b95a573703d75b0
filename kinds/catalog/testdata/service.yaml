- name: defaults
  resource: services
  steps:
    - create: {spec: {clusterIP: 10.96.0.50, selector: {b: "2", a: "1"}, ports: [{port: 80}]}}
      want:
        metadata: {generation: null}
        spec:
          type: ClusterIP
          clusterIPs: [10.96.0.50]
          ipFamilies: [IPv4]
          ipFamilyPolicy: SingleStack
          internalTrafficPolicy: Cluster
          externalTrafficPolicy: null
          sessionAffinity: None
          ports: [{port: 80, targetPort: 80, protocol: TCP, nodePort: null}]
        status: {loadBalancer: {}}
      row: {Type: ClusterIP, Cluster-IP: 10.96.0.50, External-IP: <none>, Port(s): 80/TCP, Selector: "a=1,b=2"}
      selects: {spec.clusterIP=10.96.0.50: [a], spec.type=NodePort: []}
    - patch: {spec: {sessionAffinity: ClientIP, externalIPs: [192.0.2.1]}}
      want: {spec: {sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}, externalTrafficPolicy: Cluster}}
      row: {External-IP: 192.0.2.1}
    - patch: {spec: {sessionAffinity: None, externalIPs: null}}
      want: {spec: {sessionAffinityConfig: null, externalTrafficPolicy: null}}

- name: cluster IP
  resource: services
  steps:
    - create: {spec: {clusterIP: 10.96.0.50, ports: &ports [{port: 80}]}}
    - {name: b, create: {spec: {clusterIP: 10.96.0.50, ports: *ports}}, refused: [spec.clusterIPs Invalid]}
    - {name: b, create: {spec: {clusterIP: 10.112.0.1, ports: *ports}}, refused: [spec.clusterIPs Invalid]}
    - {name: b, create: {spec: {clusterIP: 10.96.0.0, ports: *ports}}, refused: [spec.clusterIPs Invalid]}
    - {name: b, create: {spec: {clusterIP: 10.111.255.255, ports: *ports}}, refused: [spec.clusterIPs Invalid]}
    - {name: b, create: {spec: {clusterIP: nonsense, ports: *ports}}, refused: ["spec.clusterIPs[0] Invalid"]}
    - {name: b, create: {spec: {clusterIPs: [10.96.0.51], ports: *ports}}, refused: [spec.clusterIPs Invalid]}
    - replace: {spec: {ports: [{port: 81}]}}
      want: {spec: {clusterIP: 10.96.0.50, clusterIPs: [10.96.0.50], ipFamilies: [IPv4]}}
    - patch: {spec: {clusterIP: 10.96.0.51}}
      refused: ["spec.clusterIPs[0] Invalid"]
    - patch: {spec: {clusterIP: None}}
      refused: ["spec.clusterIPs[0] Invalid"]
    - patch: {spec: {type: ExternalName, externalName: db.example}}
      want: {spec: {clusterIP: null, clusterIPs: null, ipFamilies: null, ipFamilyPolicy: null, internalTrafficPolicy: null}}
      row: {Cluster-IP: <none>, External-IP: db.example}
    - {name: b, create: {spec: {clusterIP: 10.96.0.50, ports: *ports}}}
    - patch: {spec: {type: ClusterIP, externalName: null, clusterIP: 10.96.0.52}}
      want: {spec: {clusterIPs: [10.96.0.52], ipFamilyPolicy: SingleStack}}

- name: headless and families
  resource: services
  steps:
    - create: {spec: {clusterIP: None, selector: {app: db}}}
      want: {spec: {clusterIPs: [None], ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}}
      row: {Cluster-IP: None, Port(s): <none>}
    - name: b
      create: {spec: {clusterIP: None}}
      want: {spec: {ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack}}
    - name: c
      create: {spec: {ipFamilyPolicy: RequireDualStack, ports: *ports}}
      refused: [spec.ipFamilyPolicy Invalid]
    - name: c
      create: {spec: {ipFamilies: [IPv6], ports: *ports}}
      refused: ["spec.ipFamilies[0] Invalid"]
    - name: c
      create: {spec: {type: NodePort, clusterIP: None, ports: *ports}}
      refused: ["spec.clusterIPs[0] Invalid"]
    - name: c
      create: {spec: {ipFamilyPolicy: PreferDualStack, ports: *ports}}
      want: {spec: {ipFamilies: [IPv4], ipFamilyPolicy: PreferDualStack}}

- name: node ports
  resource: services
  steps:
    - create:
        spec:
          type: NodePort
          ports: [{name: tcp, port: 53, nodePort: 30053}, {name: udp, port: 53, protocol: UDP}]
      want: {spec: {externalTrafficPolicy: Cluster}}
      row: {Port(s): "53:30053/TCP,53:30053/UDP"}
    - name: b
      create: &taken {spec: {type: NodePort, ports: [{port: 1, nodePort: 30053}]}}
      refused: ["spec.ports[0].nodePort Invalid"]
    - name: b
      create: {spec: {type: NodePort, ports: [{port: 1, nodePort: 29999}]}}
      refused: ["spec.ports[0].nodePort Invalid"]
    - replace: {spec: {type: NodePort, ports: [{name: tcp, port: 54}]}}
      row: {Port(s): "54:30053/TCP"}
    - patch: {spec: {type: ClusterIP}}
      want: {spec: {externalTrafficPolicy: null, ports: [{nodePort: null}]}}
    - {name: b, create: *taken}
    - name: b
      patch: {spec: {type: ClusterIP, ports: [{port: 1, nodePort: 30054}]}}
      refused: ["spec.ports[0].nodePort Forbidden"]

- name: load balancer
  resource: services
  steps:
    - create:
        spec:
          {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30010, loadBalancerClass: example.com/lb,
           ports: [{port: 80, nodePort: 30011}]}
      want: {spec: {allocateLoadBalancerNodePorts: true}}
      row: {External-IP: <pending>}
    - name: b
      create: {spec: {type: NodePort, ports: [{port: 1, nodePort: 30010}]}}
      refused: ["spec.ports[0].nodePort Invalid"]
    - patch: {status: {loadBalancer: {ingress: [{hostname: lb.example}, {ip: 192.0.2.9}]}}}
      subresource: status
      want: {status: {loadBalancer: {ingress: [{ipMode: null}, {ipMode: VIP}]}}}
      row: {External-IP: "192.0.2.9,lb.example"}
    - patch: {spec: {healthCheckNodePort: 30012, loadBalancerClass: example.com/other}}
      refused: [spec.healthCheckNodePort Forbidden, spec.loadBalancerClass Invalid]
    - patch: {spec: {type: NodePort}}
      want:
        spec: {healthCheckNodePort: null, allocateLoadBalancerNodePorts: null, loadBalancerClass: null}
        status: {loadBalancer: {ingress: null}}
      row: {Port(s): "80:30011/TCP"}
    - patch: {status: {loadBalancer: {ingress: [{ip: 192.0.2.9}]}}}
      subresource: status
      refused: [status.loadBalancer.ingress Forbidden]
    - name: c
      create: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: *ports}}
      row: {Port(s): 80/TCP}

- name: applied twice
  resource: services
  steps:
    - apply: &applied {spec: {type: NodePort, ports: *ports}}
    - {apply: *applied, unchanged: true}

- name: checks
  resource: services
  steps:
    - {create: {}, refused: [spec.ports Required]}
    - {name: 1st, create: {spec: {ports: *ports}}, refused: [metadata.name Invalid]}
    - create: {spec: {type: Tunnel, sessionAffinity: Some, selector: {a: "b c"}, externalIPs: [x], ports: *ports}}
      refused:
        [spec.type NotSupported, spec.sessionAffinity NotSupported, spec.selector Invalid, "spec.externalIPs[0] Invalid"]
    - create:
        spec:
          ports:
            - {port: 70000, protocol: ICMP, targetPort: no_name}
            - {name: web, port: 80}
            - {name: web, port: 80}
      refused:
        - spec.ports[0].name Required
        - spec.ports[0].port Invalid
        - spec.ports[0].protocol NotSupported
        - spec.ports[0].targetPort Invalid
        - spec.ports[2].name Duplicate
        - spec.ports[2] Duplicate
    - create:
        spec:
          {ports: *ports, externalTrafficPolicy: Local, healthCheckNodePort: 30001, loadBalancerClass: x,
           allocateLoadBalancerNodePorts: true, loadBalancerSourceRanges: [10.0.0.0/8]}
      refused:
        - spec.externalTrafficPolicy Invalid
        - spec.healthCheckNodePort Invalid
        - spec.loadBalancerClass Forbidden
        - spec.allocateLoadBalancerNodePorts Forbidden
        - spec.LoadBalancerSourceRanges Forbidden
    - create: {spec: {type: ExternalName, clusterIP: 10.96.0.9}}
      refused: [spec.externalName Required, spec.clusterIPs Forbidden]
    - create: {spec: {ports: *ports, sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}}}
      refused: [spec.sessionAffinityConfig.clientIP.timeoutSeconds Invalid]
