# Deploys what examples/gitserver serves to the namespace shop, and keeps it that way.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  source: {repoURL: "http://127.0.0.1:8418/repository.git", path: .}
  destination: {name: in-cluster, namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
