# Three VMs and a dead BMC. vm1 finds its disks in the wrong order, and its clock is ten minutes slow.
# The cables of vm2 and vm3 are in each other's switch ports.
version: 1
hosts:
  - name: vm1
    bmc: 127.77.0.1
    disks: [{serial: VM1-BOOT, size: 4GiB}, {serial: VM1-DATA, size: 8GiB}]
    cables: ["leaf01:Ethernet1/1"]
    faults: [shuffled-disks, clock -600]
  - name: vm2
    bmc: 127.77.0.2
    disks: [{size: 4GiB}, {size: 8GiB}]
    cables: ["leaf01:Ethernet1/2"]
    faults: [swap vm3]
  - name: vm3
    bmc: 127.77.0.3
    disks: [{size: 4GiB}, {size: 8GiB}]
    cables: ["leaf01:Ethernet1/3"]
  - {name: vm4, bmc: 127.77.0.4, machine: simulated, faults: [dead-bmc]}
