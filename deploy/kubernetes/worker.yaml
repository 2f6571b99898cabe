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
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      # Kubernetes cannot tell which worker is idle. One that it stops first finishes its job, which may take as long
      # as NEARKIN_MAX_JOB_SECONDS.
      terminationGracePeriodSeconds: 21600
      containers:
        - name: worker
          image: nearkin
          # A CPU request is invisible from inside, so the threads are named.
          command: [nearkin, worker, --concurrency, "1", --threads, "2"]
          envFrom:
            - configMapRef: {name: nearkin}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nearkin, key: redis-password}
            - name: NEARKIN_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@nearkin-redis:6379/0
          resources:
            requests: {cpu: "2", memory: 2Gi, ephemeral-storage: 20Gi} # for a large job's arrays
            limits: {memory: 6Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: blobs, mountPath: /blobs}
      volumes:
        - name: blobs
          persistentVolumeClaim: {claimName: nearkin-blobs}
---
# Needs Prometheus to scrape /metrics, and an adapter that offers `max(nearkin_workers_wanted)` as an external
# metric. Every API process reports on the whole service, hence `max`. It counts running jobs as well as waiting ones.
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
        metric: {name: nearkin_workers_wanted}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
