# The last interface written is the one that gets the address. Those below it take none.
version: 2
ethernets:
{{#ports}}
  {{id}}:
    match:
      macaddress: {{mac|json}}
    accept-ra: false
{{#mtu}}
    mtu: {{mtu}}
{{/mtu}}
{{#stacked}}
    link-local: []
    optional: true
{{/stacked}}
{{/ports}}
{{#bond}}
bonds:
  {{name}}:
    interfaces: {{port_ids|json}}
    macaddress: {{mac|json}}
    parameters:
      mode: {{mode|json}}
      mii-monitor-interval: {{monitor_ms}}
      lacp-rate: {{lacp_rate}}
      transmit-hash-policy: {{hash_policy}}
    accept-ra: false
{{#mtu}}
    mtu: {{mtu}}
{{/mtu}}
{{#vlan}}
    link-local: []
    optional: true
{{/vlan}}
{{/bond}}
{{#vlan}}
vlans:
  vlan{{vlan}}:
    id: {{vlan}}
    link: {{vlan_parent}}
    accept-ra: false
{{#mtu}}
    mtu: {{mtu}}
{{/mtu}}
{{/vlan}}
    addresses: ["{{address}}/{{prefix}}"]
{{#gateway}}
    routes: [{to: 0.0.0.0/0, via: {{gateway|json}}}]
{{/gateway}}
{{#dns}}
    nameservers:
      addresses: {{dns|json}}
{{/dns}}
