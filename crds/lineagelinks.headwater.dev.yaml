# Generated from operator/headwater/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lineagelinks.headwater.dev
spec:
  group: headwater.dev
  scope: Namespaced
  names:
    kind: LineageLink
    listKind: LineageLinkList
    plural: lineagelinks
    singular: lineagelink
    shortNames:
    - hwll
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
    - name: From
      type: string
      jsonPath: .spec.from
    - name: To
      type: string
      jsonPath: .spec.to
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
        description: An edge in the lineage graph. Neither end has to be declared, or to be in this workspace.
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
            description: An edge in the lineage graph. Neither end has to be declared, or to be in this workspace.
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
              from:
                description: The URI of the upstream asset. A trailing * matches every asset under a prefix, now
                  and later.
                maxLength: 2048
                pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                type: string
                x-kubernetes-validations:
                - message: must not hold a password
                  rule: '!self.matches(''://[^/:@ ]*:[^/ ]*@'')'
              to:
                description: The URI of the downstream asset. A trailing * matches every asset under a prefix, now
                  and later.
                maxLength: 2048
                pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                type: string
                x-kubernetes-validations:
                - message: must not hold a password
                  rule: '!self.matches(''://[^/:@ ]*:[^/ ]*@'')'
              type:
                description: Data (the default) if values flow, Trigger if one end only starts the other.
                enum:
                - Data
                - Trigger
                type: string
              columns:
                description: Which column feeds which.
                items:
                  properties:
                    from:
                      description: The column whose values flow.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    to:
                      description: The column that they flow into.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    transformation:
                      maxLength: 65536
                      type: string
                      description: What happens to them on the way, such as sum.
                  required:
                  - from
                  - to
                  type: object
                maxItems: 20000
                type: array
            required:
            - workspace
            - from
            - to
            type: object
            x-kubernetes-validations:
            - message: an asset cannot be linked to itself; change from or to
              rule: self.from != self.to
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
            type: object
            default:
              observedGeneration: -1
    selectableFields:
    - jsonPath: .spec.workspace
