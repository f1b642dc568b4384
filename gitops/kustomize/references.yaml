# Tells Kustomize which of Headwater's fields name another object or an image.
nameReference:
  - kind: Workspace
    group: headwater.dev
    fieldSpecs:
      - {group: headwater.dev, path: spec/workspace}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: headwater.dev, kind: DatabaseProxy, path: spec/migrations/configMap/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: headwater.dev, kind: DatabaseProxy, path: spec/migrations/git/secretRef/name}
images:
  - {group: headwater.dev, kind: DatabaseProxy, path: spec/image}
