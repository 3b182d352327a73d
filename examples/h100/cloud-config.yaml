#cloud-config
timezone: UTC
write_files:
  - {path: /etc/modules-load.d/gpudirect.conf, content: "nvidia-peermem\n"}
runcmd:
  - modprobe nvidia-peermem
  - nvidia-ctk runtime configure --runtime=docker
  - systemctl restart docker
  - systemctl enable --now nvidia-persistenced nvidia-fabricmanager nvidia-dcgm nvidia-dcgm-exporter
