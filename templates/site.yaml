# A rackwake site. The addresses are examples: replace them with yours.
version: 1
name: dc1

# The plan that LLDP is checked against, with lines such as:
#   cables:
#     - {a: "node[01-04]:eno1", z: "leaf01:Ethernet1/[1-4]"}
# cabling: cabling.yaml

ssh:
  user: ops
  key: ~/.ssh/id_ed25519

networks:
  - {subnet: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], ntp: [192.0.2.253]}

install:
  netboot:
    interface: eno1                # of this machine, on the hosts' network
    image: {{image|json}}          # `rackwake image` builds it
    # dhcp: proxy                  # if the network already has a DHCP server
  # or, in place of netboot:
  # maas: {url: "https://maas.example:5443/MAAS", api_key: {env: MAAS_API_KEY}, series: jammy}

profiles:
  server:
    bmc: {username: root, password: {env: BMC_PASSWORD}}
    boot: {port: NIC.Integrated.1-1-1}     # `rackwake discover` lists the ports
    root_disk: {model: "Dell BOSS*"}       # or by serial, wwn or size
    # bios: {SysProfile: PerfOptimized}
    # expect:
    #   disks: [{count: 8, size: 3.84TB}]
    #   pcie: [{id: "10de:2330", count: 8, width: 16}]

hosts:
  - {name: "node[01-04]", profile: server, rack: r01, bmc: "198.51.100.[1-4]", address: "192.0.2.[1-4]"}
