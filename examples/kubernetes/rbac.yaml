# An account with the rights that rackwake needs, and no others. Apply it with `kubectl apply -f rbac.yaml`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: rackwake, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rackwake}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rackwake}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwake}
subjects:
  - {kind: ServiceAccount, name: rackwake, namespace: kube-system}
