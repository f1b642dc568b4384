select {% for name in ['buyer'] %}md5({{ name }}) as {{ name }}{% endfor %} from {{ ref('stg_orders') }}
