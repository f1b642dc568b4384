name: streams
version: "1.0"
config-version: 2
profile: streams
models: {streams: {+materialized: table}}
