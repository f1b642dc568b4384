{{ config(watermark="`time` AS `time` - INTERVAL '2' SECOND") }}
SELECT TO_TIMESTAMP(line['time']) AS `time`, CAST(line['code'] AS INT) AS code, host
FROM (SELECT grok(`value`, '\[%{DATA:time}\] %{NUMBER:code}') AS line, host FROM access_log)
