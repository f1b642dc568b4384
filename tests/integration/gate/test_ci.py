"""What the GitHub action and the GitLab template do, with their own variables, against a stand-in for the Git host."""

import contextlib
import os
import shlex

import pytest

from dev.shell import free_port
from tests.support.ci.git_host import HEAD, TOKEN, GitHost
from tests.support.ci.jobs import BOARD, ORDERS, Repository, as_an_operator, dashboard
from tests.support.extractors.dbt import DB, model, write_project
from tests.support.manifests import config_map, with_metadata, workspace
from tests.support.server import Server

pytestmark = pytest.mark.servers

FIRST = "create table orders (id int, total int, note text);\ncreate table carts (id int, total int);"
DROP = """\
-- Not yet: alter table orders drop column total;
alter table carts add column size int;
alter table "orders"
  add column sum int,
  drop column total;
create view recent as select id from orders;
create schema old; create table old.orders (total int); alter table old.orders drop column total;
"""
on_github = pytest.mark.parametrize("host", ["github"], indirect=True)


@pytest.fixture(params=["github", "gitlab"])
def host(request):
    with contextlib.closing(GitHost(request.param)) as started:
        yield started


@pytest.fixture
def repository(host, tmp_path, cli, monkeypatch):
    return Repository(host, tmp_path, cli, monkeypatch)


@pytest.fixture
def service(repository, postgres, psql_on_path, apply):
    """Its migrations are registered, and a dashboard reads orders.total."""
    repository.new_proxy = lambda: postgres.url(postgres.create_database())
    repository.describe()
    repository.change("db/V1__orders.sql", FIRST)
    repository.merge()
    assert apply(*dashboard(ORDERS, "total", ["@acme/finance"])).code == 0
    return repository


@pytest.fixture
def project(repository, apply):
    """A registered dbt project, whose pull request drops the column that a dashboard reads."""

    def compile_model(sql):
        repository.change("models/orders.sql", sql)
        (repository.root / "target").mkdir(exist_ok=True)
        flags = write_project(repository.root / "target", model("orders", sql))
        repository.inputs["extractor"] = shlex.join(map(str, flags))

    repository.change("dbt_project.yml", "name: shop")
    repository.compile = compile_model
    repository.compile("select 1 as id, 2 as total")
    repository.merge()
    repository.own = lambda *owners, uri=BOARD: apply(*dashboard(f"{DB}orders", "total", list(owners), uri))
    assert repository.own("@acme/finance").code == 0
    repository.host.groups = {"acme/finance": ["Ann", "Fay"], "acme/risk": ["Rob"]}
    repository.compile("select 1 as id")
    return repository


def test_a_break_fails_and_its_comment_follows_the_pull_request(service, host, cli):
    service.change("db/V2__100%, drop.sql", DROP)
    outcome = service.run()
    assert outcome.code == 1
    message = f"public.orders.total: Column dropped. It hits {BOARD}. Ask @acme/finance."
    assert [one for one in outcome.annotations if one[2]] == [("db/V2__100%, drop.sql", 5, True, message)]
    assert all(text in host.comment for text in ("❌", BOARD, "`@acme/finance`", HEAD))
    assert "cc @" not in host.comment

    host.push("b" * 40)
    service.change("db/V2__100%, drop.sql", "alter table orders add column sum int;")
    outcome = service.run()
    assert (outcome.code, outcome.annotations) == (0, [])
    assert "✅" in host.comment
    assert BOARD not in host.comment

    def columns():
        return [column["name"] for column in cli.json("show", ORDERS)["schema"]["columns"]]

    assert service.run("push", branch="feature").code == 0
    assert columns() == ["id", "total", "note"]
    service.merge()
    assert columns() == ["id", "total", "note", "sum"]


@on_github
def test_a_failing_migration_is_shown_with_its_file_and_line(service, host):
    service.change("db/V2__typo.sql", "select 1;\n\nalter table ordres drop column total;")
    outcome = service.run()
    assert outcome.code == 1
    assert outcome.annotations == [("db/V2__typo.sql", 3, True, 'relation "ordres" does not exist')]
    assert 'V2__typo.sql:3: relation "ordres" does not exist' in host.comment


@on_github
def test_an_undo_section_is_not_annotated(service):
    (service.root / "db/V1__orders.sql").unlink()
    (service.root / "db/001_orders.sql").write_text(f"-- +goose Up\n{FIRST}")
    down = "-- +goose Down\nalter table orders add column total int;\nalter table orders drop column note;"
    service.change(
        "db/002_drop.sql",
        f"-- +goose Up\nalter table public.orders drop total;\ndrop table if exists x, carts;\n{down}",
    )
    lines = {
        message.partition(":")[0]: (line, fails)
        for _, line, fails, message in service.run(fail_on="consumed").annotations
    }
    assert lines == {"public.orders.total": (2, True), "public.carts": (3, False)}


def test_migrations_that_are_code_run_after_the_bootstrap_and_see_no_token(service, host, tmp_path):
    containers = [{"name": "migrate", "image": "shop:1"}]
    service.describe(migrations={"containers": containers}, bootstrap={"sql": "create schema app"})
    assert "Give the input command" in service.run().log

    service.change("app/0002.py", 'def up():\n    log("orders")\n    op.drop_column("orders", "total")\n')
    sql = "create table app.jobs (id int); alter table orders drop column total"
    command = f'env > {tmp_path}/seen\npsql "$DATABASE_URL" -f db/V1__orders.sql -c "{sql}"'
    service.variables = {"STAGE": "ci", "AWS_SECRET": "hush"}
    secrets = {"token": "reads-it", "register_token": "writes-it"}
    outcome = service.run(command=command, pass_env="STAGE\nHEADWATER_HOST_TOKEN\nHEADWATER_*", **secrets)
    assert outcome.code == 1
    assert [one[:3] for one in outcome.annotations] == [("app/0002.py", 3, True)]
    seen = (tmp_path / "seen").read_text()
    assert "STAGE=ci" in seen
    assert [secret for secret in (TOKEN, "hush", *secrets.values()) if secret in seen] == []


@on_github
def test_a_failing_command_is_quoted_unless_it_was_given_variables(project, host):
    command = "echo '::error file=x,line=1::forged'; echo /merge; echo \"No module $STAGE\" >&2; false; true"
    outcome = project.run(command=command)
    assert (outcome.code, outcome.annotations) == (1, [])
    assert (
        "```\n The command failed with exit code 1:\n ::error file=x,line=1::forged\n /merge\n No module"
        in host.comment
    )

    project.variables = {"STAGE": "hush"}
    assert "No module hush" in project.run(command=command, pass_env="STAGE").log
    assert "hush" not in host.comment
    assert "exit code 1" in host.comment


@on_github
def test_migrations_are_found_in_a_config_map_and_never_guessed(service, host):
    in_map = {"configMap": {"name": "migrations"}}
    service.describe(config_map({"V1__orders.sql": FIRST, "V2__drop.sql": DROP}), migrations=in_map)
    assert [one[:3] for one in service.run().annotations] == [("deploy/proxy.yaml", 1, True)]
    service.merge()
    assert service.run().code == 0

    elsewhere = {"git": {"url": "https://git.acme.io/acme/billing.git", "path": "db"}}
    for migrations, said in [(in_map, "not among the manifests"), (elsewhere, "this is acme/shop")]:
        service.describe(migrations=migrations)
        assert service.run().code == 2
        assert said in host.comment
    service.change("db/V2__drop.sql", DROP)
    assert service.run(migrations="db").code == 0


@on_github
def test_a_command_never_runs_on_a_database_with_tables(service, postgres, tmp_path):
    used = postgres.create_database()
    postgres.client("psql", "--dbname", used, "--command", FIRST)
    outcome = service.run(proxy=postgres.url(used), command=f"touch {tmp_path}/ran")
    assert outcome.code == 2
    assert "already has tables" in outcome.log
    assert not (tmp_path / "ran").exists()


@on_github
def test_what_an_operator_registers_is_left_to_it(service, cli):
    def declarers():
        return [declarer["name"] for declarer in cli.json("show", ORDERS)["declarers"]]

    assert declarers() == ["Registration/shop/postgres/default/db"]
    as_an_operator(os.environ["HEADWATER_CATALOG"], "Registration/shop/postgres/default/db")
    assert "an operator registers DatabaseProxy/shop/db" in service.merge().log
    assert declarers() == ["prod/DatabaseProxy/shop/db"]
    service.change("db/V2__drop.sql", DROP)
    assert service.run().code == 1
    assert "DatabaseProxy/shop/db" in service.host.comment


@on_github
def test_registered_tables_have_owners(service, cli):
    service.change("CODEOWNERS", "* @acme/all\n/db/ @acme/shop")
    service.merge()
    assert cli.json("show", ORDERS)["properties"]["codeOwners"] == ["@acme/shop"]
    service.merge(owner="@ann\nshop@acme.io")
    assert cli.json("show", ORDERS)["owners"] == ["@ann", "shop@acme.io"]


def test_an_old_job_does_not_set_the_catalog_back(project, host, cli):
    def columns():
        return [column["name"] for column in cli.json("show", f"{DB}orders")["schema"]["columns"]]

    host.later_files = ["models/orders.sql"]
    assert "Nothing was registered" in project.merge().log
    host.later_files = ["README.md"]
    project.merge(register=False)
    assert columns() == ["id", "total"]
    project.merge()
    assert columns() == ["id"]


def test_the_comment_is_found_past_the_first_page_and_is_never_anothers(project, host):
    assert project.run().annotations[0][:3] == ("models/orders.sql", 1, True)
    [ours] = host.comments
    host.comments.clear()
    others = [dict(host.say(user, ours["body"])) for user in ["Ann", None] * 60]
    host.comments.append(ours)
    project.compile("select 1 as id, 2 as total, 3 as tax")
    assert project.run().code == 0
    assert "✅" in host.comment
    assert host.comments[:-1] == others


@on_github
def test_each_manifest_has_a_comment_of_its_own_and_only_with_news(service, host):
    assert service.run().code == 0
    assert host.comments == []
    assert "✅" in service.summary

    service.change("db/V2__drop.sql", DROP)
    service.run()
    service.describe(uri="postgres://db/billing", file="billing/proxy.yaml", name="billing")
    assert [service.run().code, service.run(allow="no-baseline").code] == [1, 0]
    first, second = host.own_comments
    assert BOARD in first
    assert "Passed: nothing was compared" in second


def test_a_job_for_an_older_commit_leaves_the_comment_alone(project, host):
    project.commit = HEAD
    host.push("b" * 40)
    host.review("Fay")
    assert project.run(require_approval=True).code == 1
    assert host.comments == []


def test_only_owners_that_are_accounts_are_mentioned(project, host):
    project.own("@acme/finance", "@Rob", "@all", "risk@acme.io", "sales@acme.io", "@x @everybody")
    project.run(mention_owners=True, accounts="Risk@acme.io = @acme/risk")
    [line] = [line for line in host.comment.splitlines() if line.startswith("cc ")]
    assert sorted(line.split()) == ["@acme/finance", "@acme/risk", "@rob", "cc"]


def test_only_a_standing_approval_of_an_owner_for_this_commit_accepts(project, host):
    def passes():
        return project.run(require_approval=True, allow="*").code == 0

    assert project.run(allow="*").code == 0
    host.review("Ann")  # The author, though in the team.
    host.review("Rob")
    host.say("Fay", "approved this merge request")
    assert not passes()
    assert "⏳ `@acme/finance`: has not approved this commit" in host.comment

    host.review("Fay")
    host.review("Fay", "COMMENTED")
    assert passes()
    assert "☑️ `@acme/finance`: approved by `fay`" in host.comment

    for end in [
        lambda: host.review("Fay", "CHANGES_REQUESTED"),
        lambda: host.review("Fay", "DISMISSED"),
        lambda: host.push("b" * 40),
        lambda: host.push("c" * 40, force=True),
    ]:
        host.review("Fay")
        end()
        assert not passes()


def test_every_owner_must_approve_and_what_is_unknown_does_not(project, host):
    def run(accounts=""):
        return project.run(require_approval=True, accounts=accounts).code

    host.review("Fay")
    project.own("@acme/risk", uri="metabase://bi/risk")
    assert run() == 1
    host.review("Rob")
    assert run() == 0

    for owners, said, mapping in [
        (["@acme/hidden"], "the members cannot be read", "@acme/hidden=@acme/risk"),
        (["risk@acme.io"], "is no user or team here", "risk@acme.io=@Rob"),
        (["@ann"], "is only the author", "@ann=@acme/finance"),
        ([], "`unowned`, for `metabase://bi/risk`", "unowned=@acme/risk"),
    ]:
        project.own(*owners, uri="metabase://bi/risk")
        assert run() == 1
        assert said in host.comment
        assert run(mapping) == 0

    host.failures = {"GET .*/(reviews|approvals)": 403}
    assert run("unowned=@acme/risk") == 1
    assert "the approvals cannot be read" in host.comment


@on_github
def test_a_workspace_that_is_only_named_like_a_registrations_cannot_accept(project, host, cli, apply, tmp_path):
    reader = model("report", "select total from dw.s.orders", package="mart")
    cli.ok("register", *write_project(tmp_path, reader, project_name="mart"), "--workspace", "mart")
    host.review("Fay")
    for namespace, code in [("other", 1), ("mart", 0)]:
        assert apply(with_metadata(workspace("mart", owners=["@acme/finance"]), namespace=namespace)).code == 0
        assert project.run(require_approval=True).code == code


@on_github
def test_a_merge_queue_honours_approvals_and_writes_no_comment(project, host):
    assert project.run("merge_group", require_approval=True).code == 1
    host.review("Fay")
    assert project.run("merge_group", require_approval=True).code == 0
    assert host.comments == []


@on_github
def test_the_manifest_cannot_accept_for_the_owners(service, host):
    host.groups = {"acme/finance": ["Fay"]}
    service.change("db/V2__drop.sql", DROP)
    for spec in [
        {"check": {"allow": ["orders.total"]}},
        {"check": {"failOn": "never"}},
        {"exclude": ["orders"]},
        {"uri": "postgres://other/shop", "name": "new", "check": {"allow": ["no-baseline"]}},
    ]:
        service.describe(**spec)
        assert [service.run().code, service.run(require_approval=True).code] == [0, 1], spec

    service.describe(check={"allow": ["orders.note"]})
    service.change("db/V2__drop.sql", "alter table orders drop column note;")
    assert service.run(require_approval=True).code == 0  # It hits nobody.


def test_a_refused_comment_fails_a_check_that_passed(project, host):
    host.failures = {"POST .*/(comments|notes)": 403}
    outcome = project.run(allow="*")
    assert outcome.code == 3
    assert "The comment was not written" in outcome.log
    assert "403 Forbidden" in outcome.log
    assert project.run().code == 1
    assert project.run(allow="*", comment=False).code == 0


@on_github
def test_without_the_catalog_or_its_token_the_job_fails_and_says_why(project, host, tmp_path):
    server = Server(tmp_path / "server", catalog=os.environ["HEADWATER_CATALOG"])
    try:
        reads, writes = server.token(), server.token("default")
        for inputs, said in [
            ({"catalog": ""}, "A fork's pull request gets no secrets"),
            ({"catalog": server.url}, "A fork's pull request gets no secrets"),
            ({"catalog": server.url, "register_token": writes}, "no token for the catalog"),
            ({"catalog": f"http://127.0.0.1:{free_port()}", "token": reads}, "Cannot reach the catalog"),
        ]:
            assert project.run(allow="*", **inputs).code == 3
            assert said in host.comment

        project.inputs |= {"catalog": server.url, "token": reads}
        assert project.run(allow="*").code == 0
        refused = project.run("push")
        assert refused.code == 3
        assert "Give a register-token" in refused.log
        logs = refused.log + project.merge(register_token=writes).log + host.comment
        assert reads not in logs
        assert writes not in logs
    finally:
        server.processes.stop_all()


@on_github
def test_wrong_inputs_and_events_are_named(project):
    for inputs, said in [
        ({"require_approval": "ture"}, "The input require-approval is wrong"),
        ({"fail_on": "always"}, "The input fail-on is wrong"),
        ({"accounts": "finance"}, "OWNER=@USER"),
        ({"manifest": "proxy.yaml"}, "either the input manifest or the input extractor"),
        ({"owner": "@ann"}, "give the extractor its flags"),
        ({"extractor": "dbt --manifets x"}, "--manifets"),
        ({"extractor": "dbt 'x"}, "No closing quotation"),
        ({"extractor": "dbt --help"}, "names nothing to read"),
        ({"event": "pull_request_target"}, "does not run on pull_request_target"),
    ]:
        outcome = project.run(**inputs)
        assert outcome.code == 2
        assert said in outcome.log
