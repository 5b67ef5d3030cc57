apiVersion: v1
kind: Namespace
metadata:
  name: mcp-switchboard
  labels:
    # No pod here is privileged, but the stricter levels permit neither SYS_ADMIN nor NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
