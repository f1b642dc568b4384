version: 2
models:
  - name: requests
    description: One for each line of the log.
    columns: [{name: host, tests: [not_null]}]
