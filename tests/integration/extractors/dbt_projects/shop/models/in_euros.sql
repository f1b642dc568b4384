select b.price / cents as euros from {{ ref('buyers', v=1) }} b, {{ ref('money', 'currencies') }}
