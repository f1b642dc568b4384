# Generated from operator/headwater/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaseproxies.headwater.dev
spec:
  group: headwater.dev
  scope: Namespaced
  names:
    kind: DatabaseProxy
    listKind: DatabaseProxyList
    plural: databaseproxies
    singular: databaseproxy
    shortNames:
    - hwdb
    categories:
    - headwater
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Workspace
      type: string
      jsonPath: .spec.workspace
    - name: Uri
      type: string
      jsonPath: .spec.production.uri
    - name: Tables
      type: integer
      jsonPath: .status.tables
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Runs a service's migrations on a throw-away database, and registers the tables under their
          production names.
        required:
        - spec
        properties:
          apiVersion:
            type: string
            description: The API group and version.
          kind:
            type: string
            description: The kind of object.
          metadata:
            type: object
          spec:
            description: Runs a service's migrations on a throw-away database, and registers the tables under their
              production names.
            properties:
              workspace:
                description: The name of a Workspace in the same namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              suspend:
                description: Stop writing this object to the catalog. What it last declared stays, and deleting
                  it still takes effect.
                type: boolean
              deletionPolicy:
                description: 'What deleting this object does to its declaration: Delete (the default) retracts it,
                  Orphan keeps it.'
                enum:
                - Delete
                - Orphan
                type: string
              production:
                properties:
                  uri:
                    description: The production database, such as postgres://db.acme.io:5432/shop. It names the
                      tables and is never contacted.
                    maxLength: 2048
                    pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                    type: string
                    x-kubernetes-validations:
                    - message: must not hold a password
                      rule: '!self.matches(''://[^/:@ ]*:[^/ ]*@'')'
                  schemas:
                    description: The exact names of the schemas to register. Without it, all.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 1024
                    type: array
                required:
                - uri
                type: object
                description: The database that the migrations are written for.
              image:
                maxLength: 1024
                minLength: 1
                pattern: ^\S+$
                type: string
                description: The database's image, which must behave like the engine's official one. Without it,
                  the operator's default.
              migrations:
                properties:
                  configMap:
                    properties:
                      name:
                        description: The name of a ConfigMap in the same namespace. Editing it runs the migrations
                          again.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      items:
                        description: Use only these keys, under these file names. Without it, every key is a file.
                        items:
                          properties:
                            key:
                              description: A key of the ConfigMap.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            path:
                              description: The file name that it gets, which decides its place in the order.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - key
                          - path
                          type: object
                        maxItems: 10000
                        type: array
                        x-kubernetes-list-map-keys:
                        - path
                        x-kubernetes-list-type: map
                    required:
                    - name
                    type: object
                    description: SQL files in a ConfigMap, which are run in version order.
                required:
                - configMap
                type: object
                description: Where the migrations are.
            required:
            - workspace
            - production
            - migrations
            type: object
          status:
            description: What the operator last saw.
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last handled; -1 before it has seen the
                  object.
                type: integer
              lastHandledReconcileAt:
                description: The last value of the annotation reconcile.headwater.dev/requestedAt that the operator
                  acted on.
                type: string
              conditions:
                description: Ready=True means that a query of the catalog finds this object's declaration now.
                items:
                  properties:
                    type:
                      description: Ready, Reconciling, Stalled or SchemaInSync.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one word for programs.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition speaks of.
                      type: integer
                    lastTransitionTime:
                      description: When its status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              tables:
                description: How many tables and views the catalog holds from the last good run.
                type: integer
              inputHash:
                description: The hash of the inputs of the last good run.
                type: string
              job:
                description: The Job of the current inputs.
                type: string
              failure:
                properties:
                  inputHash:
                    description: The hash of the inputs that failed.
                    type: string
                  message:
                    description: What the database said.
                    type: string
                  file:
                    description: The migration that failed.
                    type: string
                  line:
                    description: The line on which the failing statement ends.
                    type: integer
                required:
                - inputHash
                - message
                type: object
                description: Why the run of the current inputs failed.
            type: object
            default:
              observedGeneration: -1
    selectableFields:
    - jsonPath: .spec.workspace
