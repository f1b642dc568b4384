"""Makes some of schemathesis's requests name things that exist, so that they get past the first check."""

import schemathesis

ORDERS = "postgres://db.acme.io:5432/shop.public.orders"


@schemathesis.hook
def before_call(_context, case, _options):
    for fields in (case.query, case.body):
        if isinstance(fields, dict) and len(str(fields)) % 3:
            fields.update(
                {name: value for name, value in {"uri": ORDERS, "workspace": "fuzz"}.items() if name in fields}
            )
