instance-id: {{install_id|json}}
local-hostname: {{short_name|json}}
