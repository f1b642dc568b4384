"""PostgreSQL is the judge of the types that `check dbt` infers for changed expressions."""

import json
from itertools import permutations
from random import Random

from tests.support.extractors.dbt import breaks_readers, model, source, write_project

COLUMNS = "i integer, b bigint, s smallint, n numeric(9,2), f double precision, t text, v varchar(20), d date"
COLUMNS += ", ts timestamp, tz timestamptz, j jsonb, ok boolean, u uuid"
EXPRESSIONS = """
i; b; s; n; f; t; v; d; ts; tz; j; ok; u; i::text; t::int; i::bigint; n::numeric(12,2); ts::date; t::varchar(5); 1
1.5; 'x'; null; true; i + 1; i * b; i / 2; i / 2.0; i * 1.0; n * 100; n / i; f * n; -i; i % 2; s + s; b - 1; i * f
power(i, 2); count(*) over (); sum(i) over (); sum(b) over (); sum(n) over (); sum(f) over (); avg(i) over ()
avg(n) over (); avg(f) over (); max(d) over (); min(t) over (); row_number() over (); rank() over (); lag(n) over ()
stddev(i) over (); string_agg(t, ',') over (); array_agg(i) over (); bool_or(ok) over (); round(n); round(n, 1)
round(f); round(i); abs(i); floor(n); ceil(f); sqrt(i); sqrt(n); ln(n); exp(f); trunc(n); greatest(i, b); least(n, 0)
nullif(i, 0); coalesce(i, 0); coalesce(n, 0); coalesce(i, n); coalesce(v, 'x'); coalesce(d, '2020-01-01')
coalesce(ts, tz); coalesce(u, u); case when ok then i end; case when ok then 1 else 0.5 end
case when ok then 'a' else t end; case when ok then d else ts end; lower(v); upper(t); trim(t); t || i; concat(i, t)
length(t); md5(t); substring(t, 1, 2); replace(t, 'a', 'b'); left(t, 1); split_part(t, ',', 1); to_char(d, 'YYYY')
position('a' in t); i > 0; t like 'a%'; i is null; not ok; i in (1, 2); date_trunc('day', ts); date_trunc('day', tz)
date_trunc('month', d); extract(year from d); date_part('year', ts); d + 1; d - d; ts - ts; d + interval '1 day'
tz - interval '1 day'; now(); current_date; current_timestamp; age(ts); date(ts); ts at time zone 'utc'
tz at time zone 'utc'; to_date(t, 'YYYY'); to_timestamp(i); j -> 'a'; j ->> 'a'; (j ->> 'a')::int
(select max(i) from s.raw); exists (select 1); array[i]; to_jsonb(t); gen_random_uuid(); random()
percent_rank() over (); power(n, 2); power(n, f); f + n; d - ts
"""


def test_no_change_of_type_passes_as_harmless_and_none_is_made_up(cli, postgres, tmp_path):
    expressions = [one.strip() for line in EXPRESSIONS.strip().splitlines() for one in line.split(";")]
    listed = ", ".join(f"{one} as c{at}" for at, one in enumerate(expressions))
    script = f"""create schema s; create table s.raw ({COLUMNS}); create view v as select {listed} from s.raw;
    select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'v'::regclass order by attnum"""
    printed = postgres.client("psql", "-qAt", "--dbname", postgres.create_database(), stdin=script)
    actual = dict(zip(expressions, printed.splitlines(), strict=True))
    every = [*permutations(expressions, 2)]
    alike = [pair for pair in every if actual[pair[0]] == actual[pair[1]]]
    pairs = [*Random(1).sample(every, 500), *Random(1).sample(alike, 500)]

    def flags(side):
        sql = f"select {', '.join(f'{pair[side]} as c{at}' for at, pair in enumerate(pairs))} from dw.s.raw"
        built = {"raw": COLUMNS, "m": ", ".join(f"c{at} {actual[old]}" for at, (old, _) in enumerate(pairs))}
        return write_project(tmp_path, source("raw"), model("m", sql, after=["source.shop.raw"]), built=built)

    cli.ok("register", *flags(0))
    changes = json.loads(cli("check", *flags(1), "-o", "json").out)["changes"]
    unverified = {change["column"] for change in changes if change["unverified"]}
    breaking = {change["column"] for change in changes if change["breaking"]}
    wrong = [
        (old, actual[old], new, actual[new])
        for at, (old, new) in enumerate(pairs)
        if f"c{at}" not in unverified and (f"c{at}" in breaking) != breaks_readers(actual[old], actual[new])
    ]
    assert wrong == []
    assert len(unverified) < len(pairs) / 5
