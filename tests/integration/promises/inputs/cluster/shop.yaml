apiVersion: headwater.dev/v1alpha1
kind: Workspace
metadata: {name: shop, namespace: shop}
spec:
  description: The web shop's data, and the CRM that sales keeps beside it.
  owners: [shop@acme.io]
  repository: https://git.acme.io/data-catalog
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: shop-db, namespace: shop}
spec:
  workspace: shop
  uri: postgres://db.acme.io:5432/shop
  aliases: ["postgres://replica.acme.io:5432/shop"]
  displayName: Shop production
  tags: [production]
---
# Registers every table that the migrations make. Production is never contacted.
apiVersion: headwater.dev/v1alpha1
kind: DatabaseProxy
metadata: {name: shop-db, namespace: shop}
spec:
  workspace: shop
  production:
    uri: postgres://db.acme.io:5432/shop
  migrations:
    configMap: {name: shop-migrations}
---
# Adds what the migrations cannot know, and needs to name only the columns that it has something to say about.
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata:
  name: orders
  namespace: shop
  # For "edit in Git". Kustomize can add it to every object.
  annotations: {headwater.dev/git-file: manifests/shop.yaml}
spec:
  workspace: shop
  uri: postgres://db.acme.io:5432/shop.public.orders
  displayName: Orders
  description: One row for each order that was paid.
  owners: [shop@acme.io]
  tags: [tier-1]
  terms: [Order]
  links: [{name: code, url: "https://git.acme.io/shop/orders.py"}]
  properties: {retentionDays: 400, audited: true}
  schema:
    columns:
      - {name: email, type: text, description: Where the receipt went., tags: [pii]}
      - {name: total, type: "decimal(10,2)", checks: [">= 0"]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: crm, namespace: shop}
spec:
  workspace: shop
  uri: salesforce://acme
  displayName: CRM
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: crm-accounts, namespace: shop}
spec:
  workspace: shop
  uri: salesforce://acme/Account
  subType: Object
  description: Bicycle workshops that buy on account. They are copied into the shop every hour.
  owners: [sales-ops@acme.io]
  lineage:
    downstream: ["postgres://db.acme.io:5432/shop.public.customers"]
