# Its Secret is missing, so the operator goes on waiting for a result.
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: returns-db, namespace: shop}
spec:
  workspace: shop
  uri: postgres://db.acme.io:5432/returns
  discovery:
    secretRef: {name: missing}
    options: {address: "127.0.0.1:1"}
