# Two racks of four Dell XE9680s, each with 8 H100s, 8 ConnectX-7s and 8 NVMe drives.
# The addresses and the mirror are examples. `rackwake profile HOST` prints an `expect` for your own hardware.
version: 1
name: h100
cabling: cabling.yaml
ssh: {user: ubuntu, key: ~/.ssh/id_ed25519}
networks:
  - {subnet: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], ntp: [192.0.2.253]}
install:
  maas: {url: "http://192.0.2.253:5240/MAAS", api_key: {env: MAAS_API_KEY}, series: jammy, pool: usable}
apt: {proxy: "http://192.0.2.253:3142"}

profiles:
  h100:
    bmc: {username: root, password: {env: BMC_PASSWORD}}
    bios: {SysProfile: PerfOptimized}
    boot: {port: NIC.Integrated.1-1-1}
    link: {ports: [NIC.Integrated.1-1-1, NIC.Integrated.1-2-1], bond: 802.3ad, mtu: 9000, speed: 100G}
    root_disk: {model: "Dell BOSS*"}
    setup:
      # Your mirrors of the makers' repositories. Give each its signing key, as `key: docker.asc`.
      apt_sources:
        docker: {source: "deb https://mirror.example/docker $RELEASE stable"}
        nvidia: {source: "deb https://mirror.example/cuda/ubuntu2204/x86_64 /"}
      packages:
        - docker-ce
        - nvidia-driver-550-server
        - nvidia-fabricmanager-550
        - nvidia-container-toolkit
        - datacenter-gpu-manager
        - datacenter-gpu-manager-exporter
        - prometheus-node-exporter
        - smartmontools
        - stress-ng
        - fio
      registry_mirror: https://mirror.example:5000
      zfs: {pool: tank, layout: raidz, disks: {size: 3.84TB}}
      cloud_config: cloud-config.yaml
    expect:
      cpu: {count: 2}
      memory: {size: 2TB, dimms: 32}
      disks: [{count: 8, size: 3.84TB}]
      pcie:
        - {id: "10de:2330", count: 8, width: 16}
        - {id: "15b3:1021", count: 8, width: 16, speed: 32}
      gpus: {count: 8, nvlinks: 18, driver: "550.*"}
      infiniband: {count: 8, rate: 400, gpudirect: true}
      zfs: {pools: [tank]}
      software: {services: [docker, prometheus-node-exporter]}
      load: {required: true, duration: 10m, dcgmi: 2}
    checks:
      - {name: scratch, command: "test -w /tank || { echo /tank is not writable; exit 2; }", remedy: Check the pool's mountpoint.}

hosts:
  - {name: "gpu[1-4]", profile: h100, rack: r1, bmc: "198.51.100.[1-4]", address: "192.0.2.[1-4]"}
  - {name: "gpu[5-8]", profile: h100, rack: r2, bmc: "198.51.100.[5-8]", address: "192.0.2.[5-8]"}
