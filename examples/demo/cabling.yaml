cables:
  - {a: "vm[1-4]:NIC.1", z: "leaf01:Ethernet1/[1-4]"}
