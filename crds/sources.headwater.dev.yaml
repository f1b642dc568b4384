# Generated from operator/headwater/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sources.headwater.dev
spec:
  group: headwater.dev
  scope: Namespaced
  names:
    kind: Source
    listKind: SourceList
    plural: sources
    singular: source
    shortNames:
    - hwsrc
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
      jsonPath: .spec.uri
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
        description: A system that holds assets, such as a database, a bucket or a BI tool.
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
            description: A system that holds assets, such as a database, a bucket or a BI tool.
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
              uri:
                description: A URI prefix, such as postgres://db.acme.io:5432/shop. An asset belongs to the Source
                  with the longest one.
                maxLength: 2048
                pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                type: string
                x-kubernetes-validations:
                - message: must not hold a password
                  rule: '!self.matches(''://[^/:@ ]*:[^/ ]*@'')'
              displayName:
                maxLength: 4096
                type: string
                description: A name for people.
              description:
                maxLength: 65536
                type: string
                description: What the system is for, in Markdown.
              owners:
                description: 'Whom to ask: addresses or team names.'
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
              tags:
                description: Free labels, such as production.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
            required:
            - workspace
            - uri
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
              uri:
                description: The normalised URI, under which the catalog lists it.
                type: string
            type: object
            default:
              observedGeneration: -1
    selectableFields:
    - jsonPath: .spec.workspace
