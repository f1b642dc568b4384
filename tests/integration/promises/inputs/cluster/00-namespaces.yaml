# Acme sells bicycle parts. The shop team runs the web shop, and the analytics team runs the warehouse.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: analytics
  labels: {pod-security.kubernetes.io/enforce: restricted}
