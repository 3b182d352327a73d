# A job for the repository that holds your site files. Copy rehearse.sh beside them.
# The runner needs rackwake and rackwake-lab on its PATH, and must allow user namespaces.
rehearse:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sh rehearse.sh site.yaml
