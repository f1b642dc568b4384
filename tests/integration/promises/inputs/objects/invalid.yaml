apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: no-uri}
spec: {workspace: depot}
