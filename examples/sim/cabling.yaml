cables:
  - {a: "gpu[001-496]:NIC.1", z: "leaf[01-31]a:Ethernet1/[1-16]"}
  - {a: "gpu[001-496]:NIC.2", z: "leaf[01-31]b:Ethernet1/[1-16]"}
  - {a: "gpu[497-511]:NIC.1", z: "leaf32a:Ethernet1/[1-15]"}
  - {a: "gpu[497-511]:NIC.2", z: "leaf32b:Ethernet1/[1-15]"}
