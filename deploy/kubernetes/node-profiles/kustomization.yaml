# Confines the replicas by deploy/seccomp.json and deploy/apparmor, which every node must have first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: gateway
      spec:
        template:
          spec:
            containers:
              - name: gateway
                securityContext:
                  seccompProfile: {type: Localhost, localhostProfile: mcp-switchboard.json}
                  # Remove this line for nodes without AppArmor.
                  appArmorProfile: {type: Localhost, localhostProfile: mcp-switchboard-container}
