# What a chat server talks to: http://gateway.mcp-switchboard:8700
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
  ports:
    - {name: http, port: 8700}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balancer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A call may take five minutes.
      terminationGracePeriodSeconds: 320
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: balancer}
      containers:
        - name: haproxy
          image: balancer
          # TERM would make HAProxy drop its calls. USR1 lets it finish them.
          command:
            - sh
            - -c
            - |
              haproxy -db -f /config/haproxy.cfg &
              trap 'kill -USR1 $!; wait $!; exit $?' TERM
              wait $!
          lifecycle:
            # It takes connections until every node has heard that it is leaving.
            preStop: {sleep: {seconds: 10}}
          ports:
            - {name: http, containerPort: 8700}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 1Gi}
          # /healthz would ask a replica, and the balancer must stay while one is away.
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: balancer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mcp-switchboard, app.kubernetes.io/component: balancer}
