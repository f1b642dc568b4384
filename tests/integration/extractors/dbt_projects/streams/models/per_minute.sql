{{ config(primary_key="minute_start, label") }}
SELECT window_start AS minute_start, label, COUNT(DISTINCT host) AS hosts
FROM TABLE(TUMBLE(TABLE {{ ref('requests') }}, DESCRIPTOR(`time`), INTERVAL '1' MINUTE)) r
JOIN {{ ref('statuses') }} s ON r.code = s.code
GROUP BY window_start, window_end, label
