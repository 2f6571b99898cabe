# Documents, models, large results and the partitions of shared jobs. Every API and worker pod mounts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: nearkin-blobs
spec:
  # Add a storageClassName, unless the cluster's default class offers this mode, as NFS, EFS and CephFS do.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
