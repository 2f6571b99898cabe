# kubectl create secret generic nearkin --from-literal=api-keys=$(openssl rand -hex 24) \
#   --from-literal=redis-password=$(openssl rand -hex 24)
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [redis.yaml, api.yaml, worker.yaml]
images:
  - name: nearkin
    newName: nearkin # where you pushed the image of deploy/Dockerfile
    newTag: 0.1.0
