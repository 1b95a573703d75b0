- name: ClusterNetwork in the form of 2015
  resource: clusternetworks.network.openshift.io
  steps:
    - create: {serviceNetwork: none}
      refused: [network Required, serviceNetwork Invalid]
    - create: {network: 10.1.0.0/16, hostsubnetlength: 16, serviceNetwork: 10.1.2.0/24}
      refused: [hostsubnetlength Invalid, serviceNetwork Invalid]
    - create: {network: 10.1.0.0/16, hostsubnetlength: 8}
      want: {clusterNetworks: [{CIDR: 10.1.0.0/16, hostSubnetLength: 8}]}
      row: {Cluster Network: 10.1.0.0/16}
    - patch: {hostsubnetlength: 9}
      want: {clusterNetworks: [{hostSubnetLength: 9}]}
    - patch: {network: 10.2.0.0/16}
      refused: [network Invalid]

- name: ClusterNetwork with several ranges
  resource: clusternetworks.network.openshift.io
  steps:
    - create: {clusterNetworks: [&first {CIDR: 10.1.0.0/16, hostSubnetLength: 8}, {CIDR: 10.0.0.0/8}], mtu: 1, vxlanPort: 0}
      refused: ["clusterNetworks[1].CIDR Invalid", mtu Invalid, vxlanPort Invalid]
    - create: {network: 10.9.0.0/16, clusterNetworks: [*first]}
      refused: ["clusterNetworks[0] Invalid"]
    - create: {clusterNetworks: [*first, &second {CIDR: 10.2.0.0/16, hostSubnetLength: 8}], serviceNetwork: 172.30.0.0/16}
      want: {network: 10.1.0.0/16, hostsubnetlength: 8}
    - patch: {clusterNetworks: [{CIDR: 10.1.0.0/16, hostSubnetLength: 7}, *second]}
      want: {hostsubnetlength: 7}
    - replace: {network: 10.1.0.0/16, hostsubnetlength: 8}
      want: {clusterNetworks: [*first, *second]}

- name: HostSubnet
  resource: hostsubnets.network.openshift.io
  steps:
    - create: {hostIP: node, egressIPs: [a], egressCIDRs: [192.0.2.1]}
      refused: [hostIP Invalid, subnet Required, "egressIPs[0] Invalid", "egressCIDRs[0] Invalid"]
    - create: {hostIP: 192.0.2.7, subnet: 10.1.1.0/24, egressIPs: [192.0.2.8]}
      row: {Host: "", Host IP: 192.0.2.7, Subnet: 10.1.1.0/24, Egress IPs: 192.0.2.8}
    - patch: {subnet: 10.1.2.0/24}
      refused: [subnet Invalid]

- name: NetNamespace
  resource: netnamespaces.network.openshift.io
  steps:
    - create: {netid: 16777216}
      refused: [netid Invalid]
    - create: {netid: 7}
    - patch: {netid: 0}
      row: {NetID: 0}
