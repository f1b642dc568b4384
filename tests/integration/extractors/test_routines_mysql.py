"""Values that the stored programs of MySQL and MariaDB move."""

import pytest

from tests.support.extractors.databases import flows, read_as_production

pytestmark = pytest.mark.servers

SHOP = "mysql://db:3306/shop"
PROGRAMS = """
create table src (id int primary key, a text, b text, Big text as (upper(a)) virtual);
create table copied (id int, x text); create table looped (id int, x text, y text);
create table merged (id int primary key, x text, y text); create table joined (id int, x text, y text);
create table prepared (x text); create table nightly (x text);
delimiter //
create function a_of(k int) returns text reads sql data return (select A from src where id = k)//
create view shown as select a_of(id) as v from copied//
create trigger copy_it after insert on src for each row insert into copied set id = new.id, x = new.a//
create trigger fill before insert on looped for each row if new.y is null then set new.y = new.x, @seen = 1; end if//
create procedure fetch_b(in k int, out p text) select b into p from src where id = k//
create procedure walk() begin
  declare done, k int default 0; declare p, q text;
  declare rows_ cursor for select id, a from src; # it's a comment; really
  declare continue handler for not found, sqlstate '23000' set done = 1;
  open rows_;
  again: loop
    fetch rows_ into k, p;
    if case when done then 1 else 0 end then leave again; end if;
    call fetch_b(k, q);
    case k when 0 then signal sqlstate '45000' set message_text = 'it''s 0';
    else insert into looped values (k, p, q); end case;
  end loop again;
  close rows_;
  while k > 5 do set k = k - 1; end while;
  repeat set k = k + 1; until k > 0 end repeat;
end//
create procedure others() begin
  insert ignore into merged (id, x) select id, a from src on duplicate key update y = values(x);
  create temporary table kept select id, b from src;
  replace into joined (id) select id from kept;
  update joined j join kept k using (id) set j.x = k.b;
  delete j from joined j join src on src.id = j.id where src.a = '';
  select a from src limit 1 into @v;
  set @text = concat('insert into prepared values (', quote(@v), ')');
  prepare one from @text; execute one; deallocate prepare one;
  drop temporary table if exists kept;
end//
create event tonight on schedule every 1 day disable do insert into nightly select b from src//
delimiter ;
insert into src (id, a, b) values (1, 'A', 'B'); call walk(); call others();
"""


def test_values_flow_through_stored_programs(mysql_or_mariadb):
    server = mysql_or_mariadb
    server.sql(PROGRAMS, database := server.create_database())
    found = read_as_production("mysql", server, database)
    assert {flow for flow in flows(found, SHOP) if not flow.endswith(".id")} == {
        *("src.a -> src.Big", "src.a -> shown.v", "src.a -> copied.x", "looped.x -> looped.y", "src.a -> looped.x"),
        *("src.b -> looped.y", "src.a -> merged.x", "src.a -> merged.y", "src.b -> joined.x", "src.a -> prepared.x"),
        "src.b -> nightly.x",
    }
    assert (found.notes, [one for one in found.declaration.broken_references if not one.possible]) == ([], [])

    server.sql("alter table src drop column b; alter table nightly add column y text", database)
    broken = read_as_production("mysql", server, database).declaration.broken_references
    assert {(one.asset.removeprefix(f"{SHOP}."), one.column, one.dependent) for one in broken if not one.possible} == {
        *(("src", "b", f"procedure {name}") for name in ("fetch_b", "walk", "others")),
        *(("src", "b", "event tonight"), ("nightly", None, "event tonight")),
    }


def test_a_name_between_strings_with_quotes_in_them_is_not_lost(mysql_or_mariadb):
    script = "create table t (a text); create procedure p() select concat('no ''', a, ''' here') from t"
    mysql_or_mariadb.sql(script, database := mysql_or_mariadb.create_database())
    (table,) = read_as_production("mysql", mysql_or_mariadb, database).declaration.assets
    assert [one.columns for one in table.dependents] == [["a"]]


def test_what_a_scan_may_not_read_is_a_gap_and_stays_known(mysql_or_mariadb, cli, monkeypatch):
    server = mysql_or_mariadb
    server.sql(PROGRAMS, database := server.create_database())
    server.sql(f"create user {database}; grant select, show view, execute on {database}.* to {database}")
    uri = f"mysql://127.0.0.1:{server.port}/{database}"

    def scan(user):
        monkeypatch.setenv("HEADWATER_SCAN_USERNAME", user)
        cli.ok("register", "mysql", "--uri", uri)
        return cli.json("show", f"{uri}.src")

    full, limited = scan("root"), scan(database)
    assert not full.get("gaps")
    assert limited["gaps"] == [
        "The user may not read function a_of, procedure fetch_b, procedure others and 1 more, which may use any table.",
        "The user may not list the database's triggers or events, which may use any table.",
    ]
    assert limited["dependents"] == full["dependents"]
    assert f"{uri}.copied" in limited["lineage"]["downstream"]
