# Who may connect. These bind only where the cluster's network plugin enforces them. What a plugin
# may reach is left to its profile: a NetworkPolicy cannot tell the jails of one pod apart.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: balancer
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {mcp-switchboard/role: chat}
      ports:
        - port: 8700
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: replicas
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: replica}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
        - namespaceSelector:
            matchLabels: {mcp-switchboard/role: monitoring}
      ports:
        - port: 8700
