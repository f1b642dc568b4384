# Generated from operator/headwater/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.headwater.dev
spec:
  group: headwater.dev
  scope: Namespaced
  names:
    kind: Workspace
    listKind: WorkspaceList
    plural: workspaces
    singular: workspace
    shortNames:
    - hwws
    categories:
    - headwater
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Sources
      type: integer
      jsonPath: .status.sources
    - name: Assets
      type: integer
      jsonPath: .status.assets
    - name: Links
      type: integer
      jsonPath: .status.links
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
        description: A team's part of the catalog. Other objects in the namespace join it by name.
        required: []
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
            description: A team's part of the catalog. Other objects in the namespace join it by name.
            properties:
              description:
                maxLength: 65536
                type: string
                description: What the workspace holds, in Markdown.
              owners:
                description: 'Whom to ask: addresses or team names.'
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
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
              sources:
                description: How many sources have their home in this workspace.
                type: integer
              assets:
                description: How many assets have their home in this workspace.
                type: integer
              links:
                description: How many lineage edges this workspace states.
                type: integer
            type: object
            default:
              observedGeneration: -1
