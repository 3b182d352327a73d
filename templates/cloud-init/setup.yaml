# Merged over user-data.yaml, for a host whose profile has `setup`.
package_update: {{has_packages}}
{{#packages}}
packages: {{packages|json}}
{{/packages}}
{{#has_sources}}
apt:
  sources:
{{#apt_sources}}
    {{id}}:
      source: {{source|json}}
{{#key}}
      key: {{key|json}}
{{/key}}
{{/apt_sources}}
{{/has_sources}}
{{#has_files}}
write_files:
{{#registry_mirror}}
  - {path: /etc/docker/daemon.json, content: {{docker_settings|json}}}
{{/registry_mirror}}
{{#zfs}}
  - {path: /usr/local/sbin/rackwake-make-pool, permissions: "0755", content: {{make_pool|json}}}
  # This runs after the packages are installed, and before any runcmd.
  - {path: /var/lib/cloud/scripts/per-instance/rackwake-pool, permissions: "0755", content: {{call_make_pool|json}}}
{{/zfs}}
{{/has_files}}
