cables:
  - {a: "gpu[1-8]:NIC.Integrated.1-1-1", z: "leaf1a:Ethernet1/[1-8]"}
  - {a: "gpu[1-8]:NIC.Integrated.1-2-1", z: "leaf1b:Ethernet1/[1-8]"}
