version: 2
ethernets:
  boot:
    match:
      macaddress: {{mac|json}}
    addresses: ["{{address}}/{{prefix}}"]
    accept-ra: false
{{#gateway}}
    routes: [{to: 0.0.0.0/0, via: {{gateway|json}}}]
{{/gateway}}
{{#dns}}
    nameservers:
      addresses: {{dns|json}}
{{/dns}}
