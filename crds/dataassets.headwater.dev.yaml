# Generated from operator/headwater/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dataassets.headwater.dev
spec:
  group: headwater.dev
  scope: Namespaced
  names:
    kind: DataAsset
    listKind: DataAssetList
    plural: dataassets
    singular: dataasset
    shortNames:
    - hwda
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
        description: A table, topic, file set, dashboard, pipeline or model.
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
            description: A table, topic, file set, dashboard, pipeline or model.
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
                description: The asset's identity, such as postgres://db.acme.io:5432/shop.public.orders.
                maxLength: 2048
                pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                type: string
                x-kubernetes-validations:
                - message: must not hold a password
                  rule: '!self.matches(''://[^/:@ ]*:[^/ ]*@'')'
              type:
                enum:
                - Dataset
                - Dashboard
                - Pipeline
                - MlModel
                - Generic
                type: string
                description: What kind of thing it is. Shown as Dataset if nobody says.
              subType:
                maxLength: 4096
                type: string
                description: A closer word for its kind, such as Table or Topic.
              displayName:
                maxLength: 4096
                type: string
                description: A name for people.
              description:
                maxLength: 65536
                type: string
                description: What it holds, in Markdown.
              owners:
                description: 'Whom to ask: addresses or team names.'
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
              tags:
                description: Free labels, such as tier-1.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
              terms:
                description: The business terms that it stands for.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 1024
                type: array
              links:
                description: Where to read more.
                items:
                  properties:
                    name:
                      description: What the link leads to, such as code or runbook.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    url:
                      description: Its address.
                      maxLength: 8192
                      minLength: 1
                      type: string
                  required:
                  - name
                  - url
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              properties:
                type: object
                maxProperties: 1024
                description: Any further facts. Values keep their JSON type.
                x-kubernetes-preserve-unknown-fields: true
              schema:
                properties:
                  columns:
                    description: The columns worth documenting. Leaving one out does not say that it is absent.
                    items:
                      properties:
                        name:
                          description: 'The column''s name. A nested field is a path: address.city, or items[].sku.'
                          maxLength: 1024
                          minLength: 1
                          type: string
                        type:
                          maxLength: 65536
                          type: string
                          description: The type as its engine writes it, such as numeric(10,2).
                        nullable:
                          type: boolean
                          description: Whether it may be null.
                        unique:
                          type: boolean
                          description: Whether no two rows have the same value.
                        default:
                          maxLength: 65536
                          type: string
                          description: The expression that fills it when no value is given.
                        generated:
                          maxLength: 65536
                          type: string
                          description: How the engine computes it, for an identity or generated column.
                        description:
                          maxLength: 65536
                          type: string
                          description: What it means, in Markdown.
                        tags:
                          description: Free labels, such as pii.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 1024
                          type: array
                        checks:
                          description: Conditions that its values meet, as readable text, such as ">= 0".
                          items:
                            maxLength: 65536
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 20000
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  primaryKey:
                    description: The names of the columns that identify a row.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 1024
                    type: array
                  uniqueKeys:
                    description: Other sets of columns that no two rows share.
                    items:
                      items:
                        maxLength: 1024
                        minLength: 1
                        type: string
                      maxItems: 1024
                      type: array
                    maxItems: 1024
                    type: array
                  foreignKeys:
                    description: References to other assets' rows.
                    items:
                      properties:
                        columns:
                          description: The columns that refer to the other asset.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 1024
                          type: array
                        references:
                          description: The other asset's URI. A reference is not lineage.
                          maxLength: 8192
                          minLength: 1
                          type: string
                        referencedColumns:
                          description: The other asset's columns, in the same order.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - columns
                      - references
                      type: object
                    maxItems: 1024
                    type: array
                  checks:
                    description: Conditions over several columns, as readable text.
                    items:
                      maxLength: 65536
                      type: string
                    maxItems: 1024
                    type: array
                type: object
                description: Its columns and constraints. Where a database says otherwise, the SchemaInSync condition
                  shows it.
              lineage:
                properties:
                  upstream:
                    description: The URIs of the assets that this one is made from. A trailing * matches every asset
                      under a prefix.
                    items:
                      maxLength: 2048
                      pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                      type: string
                    maxItems: 10000
                    type: array
                  downstream:
                    description: The URIs of the assets that are made from this one. A trailing * matches every
                      asset under a prefix.
                    items:
                      maxLength: 2048
                      pattern: '^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:'
                      type: string
                    maxItems: 10000
                    type: array
                type: object
                description: The assets next to it in the graph. Use a LineageLink to map columns.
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
