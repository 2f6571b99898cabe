# kubectl create secret generic nearkin --from-literal=api-keys=$(openssl rand -hex 24) \
#   --from-literal=redis-password=$(openssl rand -hex 24)
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [redis.yaml, storage.yaml, api.yaml, worker.yaml]
configMapGenerator:
  # The settings of the API and the workers. For a bucket, name it here, and take the volume `blobs` out.
  - name: nearkin
    literals:
      - NEARKIN_STORAGE_URL=file:///blobs/nearkin
images:
  - name: nearkin
    newName: nearkin # where you pushed the image of deploy/Dockerfile
    newTag: 0.1.0
