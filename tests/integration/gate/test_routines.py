"""What only a function, a trigger or a generated column uses has a consumer too."""

import pytest

pytestmark = pytest.mark.servers

SHOP = "postgres://db:5432/shop.public"
EMAIL_OF = "create or replace function email_of(k int) returns text language sql stable as $$ {} $$;"
IN_A_VIEW = f"""
create table clients (id int, email text, fax text); create table sales (id int, client int);
{EMAIL_OF.format("select email from clients where id = k")}
create view sale_emails as select id, email_of(client) as email from sales;
"""
LOG_PAY = "create or replace function log_pay() returns trigger language plpgsql as $$ begin {}; return new; end $$;"


def logged(statement):
    return f"""
    create table pay (id int, iban text, note text); create table pay_log (id int, iban text, note text);
    {LOG_PAY.format(statement)} create trigger t after insert on pay for each row execute function log_pay();
    """


def reached(cli, table, column):
    hits = cli.json("impact", f"{SHOP}.{table}", "--column", column)["hits"]
    return {f"{hit['uri'].removeprefix(f'{SHOP}.')}.{hit['column']}" for hit in hits if hit["how"] == "flows"}


def test_a_function_in_a_view(service, cli):
    service.merge(IN_A_VIEW)
    assert reached(cli, "clients", "email") == {"sale_emails.email"}
    assert reached(cli, "sales", "client") == set()

    report = service.report("alter table clients drop column email, drop column fax")
    email, fax = (report["changes"][f"column-dropped:public.clients.{name}"] for name in ("email", "fax"))
    assert (report["passed"], email["consumed"], fax["consumed"]) == (False, True, False)
    assert email["dependents"] == ["function public.email_of(integer)"]
    assert {hit["uri"] for hit in email["hits"]} == {f"{SHOP}.sale_emails"}

    corrected = service.report("alter table clients drop email;" + EMAIL_OF.format("select fax from clients"))
    assert corrected["passed"]
    changed = corrected["changes"]["routine-changed:public.clients"]
    assert changed["message"] == "Function public.email_of(integer) changed"


def test_a_trigger(service, cli):
    service.merge(logged("insert into pay_log values (new.id, new.iban)"))
    assert reached(cli, "pay", "iban") == {"pay_log.iban"}
    assert "trigger t on public.pay  iban, id" in cli.ok("show", f"{SHOP}.pay")
    assert not service.report("alter table pay drop column iban")["passed"]
    assert not service.report("alter table pay_log drop column iban")["passed"]  # It would land in `note`.
    assert service.report("alter table pay drop column note; alter table pay_log drop column note")["passed"]


def test_a_generated_column(service, cli):
    service.merge("""
        create table users (id int, email text, email_lower text generated always as (lower(email)) stored);
        create view contacts as select id, email_lower from users; grant select on contacts to mailer;
    """)
    assert reached(cli, "users", "email") == {"users.email_lower", "contacts.email_lower"}
    assert "mailer" in cli.ok("access", f"{SHOP}.users", "--column", "email")


def test_a_whole_row_must_keep_fitting(service):
    service.merge(logged("insert into pay_log select new.*"))
    assert not service.report("alter table pay add column fee int")["passed"]
    assert not service.report("alter table pay drop column iban")["passed"]
    assert service.report("alter table pay drop column iban; alter table pay_log drop column iban")["passed"]


def test_a_name_that_would_mean_something_else_is_consumed(service):
    service.merge("""
        create table t (id int, kind text, n serial, constraint one unique (n));
        create function f(kind text) returns bigint language sql as $$ select count(*) from t where kind = 'a' $$;
        create function g() returns void language sql
        as $$ insert into t (id) values (1) on conflict on constraint one do nothing $$;
    """)
    changes = service.report("alter table t drop column kind, drop column n")["changes"]
    assert changes["column-dropped:public.t.kind"]["dependents"] == ["function public.f(text)"]
    assert changes["column-dropped:public.t.n"]["dependents"] == ["function public.g()"]


def test_sql_that_cannot_be_traced_consumes_what_it_names(service):
    dynamic = "execute 'select iban from pay where ' || current_setting('app.{}')"
    service.merge(logged(dynamic.format("test")))
    assert not service.report("alter table pay drop column iban;" + LOG_PAY.format(dynamic.format("other")))["passed"]
    assert service.report("alter table pay drop column note")["passed"]


def test_a_routine_that_goes_while_another_calls_it_is_breaking(service):
    service.merge("""
        create table t (id int, a text);
        create function newest() returns text begin atomic select max(a) from t; end;
        create function shout() returns text language plpgsql as $$ begin return upper(newest()); end $$;
    """)
    report = service.report("alter table t drop column a cascade")
    assert not report["passed"]
    message = report["changes"]["routine-changed:public.t"]["message"]
    assert message.startswith("Function public.newest() is gone, but function public.shout() still calls it")
    (change,) = (report := service.report("drop function shout"))["changes"].values()
    assert (report["passed"], change["unverified"]) == (True, True)
