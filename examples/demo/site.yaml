# The site that lab.yaml stands up. run.sh makes the key, and links `images` to the cache.
version: 1
name: demo
cabling: cabling.yaml
ssh: {user: ops, key: id_ed25519}
networks:
  - {subnet: 10.77.0.0/16, ntp: [10.77.0.1]}
install:
  netboot: {interface: br0, ramdisk: images, image: images/debian-12.raw}
timeouts: {boot: 10m, first_boot: 15m}
profiles:
  vm:
    bmc: {username: root, password: lab}
    bios: {SysProfile: Performance}
    root_disk: {size: 4GiB}
    expect:
      disks: [{count: 1, size: 8GiB}]
      pcie: [{id: "1b36:0010", count: 2, width: 1}]    # the NVMe controllers
hosts:
  - {name: vm1, profile: vm, rack: r01, bmc: 127.77.0.1, address: 10.77.1.1, root_disk: {serial: VM1-BOOT}}
  - {name: "vm[2-4]", profile: vm, rack: r01, bmc: "127.77.0.[2-4]", address: "10.77.1.[2-4]"}
