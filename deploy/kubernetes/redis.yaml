apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nearkin-redis
spec:
  serviceName: nearkin-redis
  replicas: 1
  selector:
    matchLabels: {app: nearkin-redis}
  template:
    metadata:
      labels: {app: nearkin-redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args:
            - --requirepass
            - $(REDISCLI_AUTH)
            - --save
            - ""
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory-policy
            - noeviction
            # Half of the limit below: rewriting the append-only file forks the server.
            - --maxmemory
            - 2gb
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: nearkin, key: redis-password}
          ports:
            - containerPort: 6379
          readinessProbe:
            exec:
              command: [redis-cli, -e, ping]
            timeoutSeconds: 10
          livenessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 250m, memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: nearkin-redis
spec:
  selector: {app: nearkin-redis}
  ports:
    - port: 6379
