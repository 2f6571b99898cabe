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
      securityContext: {runAsNonRoot: true}
      containers:
        - name: api
          image: nearkin
          command: [nearkin, api, --host, 0.0.0.0]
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
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz: with the workers down, the API should still accept jobs and answer lookups.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: indexes, mountPath: /indexes}
      volumes:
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
