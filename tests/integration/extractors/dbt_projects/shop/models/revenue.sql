{{ config(materialized='table', tags=['finance']) }}
-- The contract lists the columns in another order, and so does the table.
select sum(d.doubled) as total, c.label as country
from {{ ref('doubled') }} d join {{ ref('countries') }} c on c.code = d.country
group by c.label
