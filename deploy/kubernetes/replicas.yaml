apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
spec:
  # Each replica also has a Service below, and a line in haproxy.cfg.
  replicas: 2
  serviceName: replicas
  # They start together. An update still replaces one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: replica}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: replica}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Calls in flight get 20 s, and jails 6 s more.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: replica}
      containers:
        - name: gateway
          image: replica
          ports:
            - {name: http, containerPort: 8700}
          env:
            - name: NODE_ADDRESSES
              valueFrom: {fieldRef: {fieldPath: status.hostIPs}}
            - name: POD_ADDRESSES
              valueFrom: {fieldRef: {fieldPath: status.podIPs}}
            # The pod does not serve while `external` counts one of these as the internet.
            - name: SWITCHBOARD_LOCAL_ADDRESSES
              value: $(NODE_ADDRESSES),$(POD_ADDRESSES),$(KUBERNETES_SERVICE_HOST)
          # docs/deploy.md says what each is for. Set no fsGroup: it would open state to that group.
          securityContext:
            runAsUser: 0
            privileged: false
            allowPrivilegeEscalation: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, NET_ADMIN, SETUID, SETGID, CHOWN, FOWNER, DAC_OVERRIDE, KILL, SYS_PTRACE]
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          # For all of a replica's jails together.
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart ends every jail, so a busy replica gets two minutes.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /var/lib/mcp-switchboard}
            - {name: settings, mountPath: /config, readOnly: true}
            - {name: profiles, mountPath: /config/profiles, readOnly: true}
            - {name: clients, mountPath: /config/clients, readOnly: true}
            - {name: secrets, mountPath: /config/secrets, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: settings}
        - name: profiles
          configMap: {name: profiles}
        # With the default mode, the gateway's user could read them.
        - name: clients
          secret: {secretName: clients, optional: true, defaultMode: 0400}
        - name: secrets
          secret: {secretName: secrets, optional: true, defaultMode: 0400}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: replicas
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: replica}
---
apiVersion: v1
kind: Service
metadata:
  name: replicas
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: replica}
  ports:
    - {name: http, port: 8700}
---
# A Service's address outlasts its pod, so the balancer never waits for DNS to catch up.
apiVersion: v1
kind: Service
metadata:
  name: gateway-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: gateway-0}
  ports:
    - {name: http, port: 8700}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: gateway-1}
  ports:
    - {name: http, port: 8700}
