apiVersion: apps/v1
kind: Deployment
metadata:
  name: nearkin-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: nearkin-api}
  template:
    metadata:
      labels: {app: nearkin-api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables that start with NEARKIN_
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: api
          image: nearkin
          command: [nearkin, api, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: nearkin}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nearkin, key: redis-password}
            - name: NEARKIN_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@nearkin-redis:6379/0
            - name: NEARKIN_API_KEYS
              valueFrom:
                secretKeyRef: {name: nearkin, key: api-keys}
            - name: NEARKIN_INDEX_DIR
              value: /indexes
          ports:
            - {name: http, containerPort: 8000}
          # With no worker, the API still accepts jobs and answers lookups.
          startupProbe:
            httpGet: {path: "/readyz?worker=false", port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # The Service goes on sending requests for a moment after the pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 10Gi} # for uploads and indexes
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: indexes, mountPath: /indexes}
            - {name: blobs, mountPath: /blobs}
      volumes:
        - name: blobs
          persistentVolumeClaim: {claimName: nearkin-blobs}
        - name: indexes
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: nearkin-api
spec:
  selector: {app: nearkin-api}
  ports:
    - {port: 80, targetPort: http}
