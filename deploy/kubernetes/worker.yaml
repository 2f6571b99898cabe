apiVersion: apps/v1
kind: Deployment
metadata:
  name: nearkin-worker
spec:
  selector:
    matchLabels: {app: nearkin-worker}
  template:
    metadata:
      labels: {app: nearkin-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables that start with NEARKIN_
      securityContext: {runAsNonRoot: true}
      # SIGTERM lets the running job finish. One that needs longer is run again elsewhere.
      terminationGracePeriodSeconds: 600
      containers:
        - name: worker
          image: nearkin
          # A CPU request is invisible from inside, so the threads are named.
          command: [nearkin, worker, --concurrency, "1", --threads, "2"]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nearkin, key: redis-password}
            - name: NEARKIN_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@nearkin-redis:6379/0
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 6Gi}
          securityContext: {allowPrivilegeEscalation: false}
---
# Needs Prometheus to scrape /metrics, and an adapter that offers `max by (lane) (nearkin_queue_depth)`
# as an external metric. Every API process reports the whole service's depth, hence `max`.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: nearkin-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: nearkin-worker}
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: External
      external:
        metric:
          name: nearkin_queue_depth
          selector:
            matchLabels: {lane: large}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
