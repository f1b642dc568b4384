sources:
  - name: shop
    schema: public
    config: {meta: {owner: shop@acme.io}}
    tables:
      - name: orders
        columns:
          - {name: Buyer, quote: true, description: Who paid, config: {tags: [pii]}}
          - {name: id, data_tests: [unique]}
groups:
  - {name: finance, owner: {email: finance@acme.io}}
models:
  - name: stg_orders
    columns:
      - {name: order_id, data_tests: [unique, not_null]}
      - name: country
        data_tests:
          - relationships: {arguments: {to: ref('countries'), field: code}}
          - accepted_values: {arguments: {values: [de, fr]}}
      - name: price
        data_tests:
          - not_null: {config: {where: country = 'de'}}
  - name: revenue
    description: Twice the price, by country.
    config: {group: finance, contract: {enforced: true}}
    columns:
      - {name: country, data_type: text, constraints: [{type: primary_key}]}
      - {name: total, data_type: bigint, constraints: [{type: check, expression: total >= 0}]}
  - name: buyers
    latest_version: 2
    versions: [{v: 1, deprecation_date: 2099-01-31}, {v: 2}]
exposures:
  - name: board
    type: dashboard
    url: https://bi.acme.io/board
    owner: {name: Ana, email: ana@acme.io}
    depends_on: [ref('revenue')]
