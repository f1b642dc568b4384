streams:
  target: dev
  outputs:
    dev: {type: decodable, account_name: acme, profile_name: default, database: "", schema: "", local_namespace: ana, materialize_tests: true}
