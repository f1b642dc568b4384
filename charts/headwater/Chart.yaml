apiVersion: v2
name: headwater
description: A Kubernetes operator that keeps a data catalog with column lineage true to YAML in Git.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
