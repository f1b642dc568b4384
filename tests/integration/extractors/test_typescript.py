import pytest

from dev import nodejs
from dev.shell import run
from tests.support.extractors.code_fixtures import typescript_script

pytestmark = pytest.mark.servers

OWN = ("--emitter-file-path=src/track.ts", "--emitter-function=track", "--emitter-payload-parameter=props")
BY_PARAMETER = (*OWN, "--emitter-name-parameter=name")


@pytest.fixture
def project(project, monkeypatch):
    for name, value in (nodejs.environment() | {"HEADWATER_TYPESCRIPT": str(nodejs.packages())}).items():
        monkeypatch.setenv(name, value)
    project.flags = ("typescript",)
    project.write({"src/track.ts": "export function track(name: string, props?: Record<string, unknown>) {}"})
    return project


@pytest.fixture(params=["installed", "not installed"])
def with_packages(request, project):
    if request.param == "installed":
        (project.root / "node_modules").symlink_to(nodejs.packages() / "node_modules")
    return project


def test_the_script_is_typed_and_formatted(project):
    options = (
        "--strict",
        "--noEmit",
        "--skipLibCheck",
        "--noUnusedLocals",
        "--allowImportingTsExtensions",
        "--types",
        "node",
    )
    for file in typescript_script().iterdir():
        project.write({file.name: file.read_text()})
    (project.root / "node_modules").symlink_to(nodejs.packages() / "node_modules")
    assert run("node", "node_modules/typescript/bin/tsc", *options, "main.ts", cwd=project.root) == ""
    prettier = ("node", "node_modules/prettier/bin/prettier.cjs", "--print-width=120", "--list-different")
    assert run(*prettier, typescript_script(), cwd=project.root) == ""


def test_segment(with_packages):
    files = {
        "src/client.ts": """
            import { AnalyticsBrowser } from "@segment/analytics-next";
            export const segment = AnalyticsBrowser.load({ writeKey: "k" });
        """,
        "src/Button.tsx": """
            import { segment } from "./client";
            const player = { track(name: string) {} };
            export const Button = (p: { id: number }) => <a onClick={() => segment.track("Clicked", { id: p.id })} />;
            player.track("Not ours");
            (window as any).analytics.track("From the snippet");
        """,
        "server.js": """
            const { Analytics } = require("@segment/analytics-node");
            const analytics = new Analytics({ writeKey: "k" });
            analytics.track({ userId: "1", event: "Paid", properties: { total: 1.5, at: new Date() } });
        """,
    }
    assert with_packages.events(files, "--library=segment") == {
        "Clicked": {"id": "number"},
        "From the snippet": {},
        "Paid": {"total": "number", "at": "Date"},
    }
    assert with_packages.assets["Clicked"]["uri"] == "typescript://github.com/acme/shop:Clicked"
    assert with_packages.sites("Clicked") == ["src/Button.tsx:3"]


def test_a_client_is_followed_through_hooks_getters_and_assignments(with_packages):
    code = """
        import { AnalyticsBrowser } from "@segment/analytics-next";
        import { useMemo } from "react";
        let instance;
        function client() {
          instance ??= AnalyticsBrowser.load({ writeKey: "k" });
          return instance;
        }
        const track = (n: number, name: string) => client().track(name, { n });
        export function Page(untyped: any, isOn: boolean) {
          const analytics = useMemo(() => (isOn ? AnalyticsBrowser.load({ writeKey: "k" }) : null), []);
          analytics?.track("From a hook");
          track(1, "Wrapped");
          untyped.track("Perhaps");
        }
    """
    found = with_packages.events({"src/a.ts": code}, "--library=segment")
    assert found == {"From a hook": {}, "Wrapped": {"n": "number"}}
    assert "Found 3 call sites and resolved 2" in with_packages.notes
    assert "src/a.ts:13: it calls track on something whose type is not known" in with_packages.notes


def test_amplitude(with_packages):
    code = """
        import * as amplitude from "@amplitude/analytics-browser";
        import { track as send } from "@amplitude/analytics-node";

        class Service {
          private client = amplitude.createInstance();
          log(name: string, props: Record<string, any> = {}) { this.client.track(name, { app: "shop", ...props }); }
        }
        amplitude.logEvent("Logged", { n: 1 });
        send({ event_type: "Sent", event_properties: { ok: true } });
        new Service().log("Wrapped", { sku: "a" });
    """
    assert with_packages.events({"src/a.ts": code}, "--library=amplitude") == {
        "Logged": {"n": "number"},
        "Sent": {"ok": "boolean"},
        "Wrapped": {"app": "string", "sku": "string"},
    }


def test_paths_interfaces_spreads_unions_and_enums(project):
    files = {
        "tsconfig.json": '{"compilerOptions": {"baseUrl": ".", "paths": {"@app/*": ["src/*"]}}, /* a comment */}',
        "src/index.ts": 'export { track as emit } from "./track";',
        "src/a.ts": """
            import { emit } from "@app/index";
            import { missing } from "not-installed";
            enum Kind { Paid = "paid" }
            const NAMES = { sent: "sent" };
            interface Order { id: number; note?: string; buyer: { email: string | null }; lines: { sku: string }[] }
            function track(name: string) {}

            export function work(order: Order, flag: boolean, names: string[], side: { is: "left" | "right" }) {
              emit(Kind.Paid, { ...order, ...(flag && { flag }), what: missing() });
              emit(side.is, { n: flag ? 1 : "one" });
              const props: Record<string, unknown> = { a: 1 };
              props.b = "x";
              if (flag) props.c = true;
              emit(NAMES.sent, props);
              props.late = 1;
              emit(names[0]);
              track("another function");
            }
        """,
        "src/old.js": "const x = ;",
    }
    order = {"id": "number", "note?": "string", "buyer": "object", "buyer.email": "string?", "lines": "object[]"}
    assert project.events(files, *BY_PARAMETER) == {
        "paid": order | {"lines[].sku": "string", "flag?": "boolean", "what": "unknown"},
        "left": {"n": "number | string"},
        "right": {"n": "number | string"},
        "sent": {"a": "number", "b": "string", "c?": "boolean"},
    }
    for words in (
        "Found 4 call sites and resolved 3",
        "src/a.ts:16: its event's name cannot",
        "src/old.js:1: Expression",
    ):
        assert words in project.notes


def test_a_name_key_a_method_and_a_hook(project):
    files = {
        "src/track.ts": "export class Bus { publish(props: { events: object[] }) {} }",
        "src/a.ts": """
            import { Bus } from "./track";
            declare function useCallback<T>(callback: T, dependencies: unknown[]): T;
            const bus = new Bus();
            function useLog() {
              const log = useCallback(({ kind, ...rest }: { kind: string; [key: string]: unknown }) => {
                bus.publish({ events: [{ kind, ...rest }, { kind: "also" }] });
              }, []);
              return { log };
            }
            const { log } = useLog();
            log({ kind: "hooked", n: 1 });
        """,
    }
    found = project.events(files, *OWN, "--emitter-function=publish", "--event-name-key=events.[*].kind")
    assert found == {"hooked": {"kind": "string", "n": "number"}, "also": {"kind": "string"}}


def test_check_names_the_file_and_line_of_a_removed_field(project):
    call = 'import { track } from "./track";\ntrack("paid", { %s });'
    project.events({"src/a.ts": call % "total: 1, card: ''"}, *BY_PARAMETER)
    project.write({"src/a.ts": call % "total: 1"})
    result = project.run("check", *BY_PARAMETER)
    assert result.code == 1
    assert "Field no longer sent at src/a.ts:2" in result.out


def test_a_file_that_is_cut_short_keeps_its_events(project):
    call = 'import { track } from "./track";\ntrack("%s", {});'
    project.events({f"src/{name}.ts": call % name for name in "abc"}, *BY_PARAMETER)
    project.write({"src/c.ts": "import { tra"})
    assert "src/c.ts sent the event c, and cannot be parsed" in project.run("register", *BY_PARAMETER).err
    assert len(project.cli.uris()) == 3


def test_what_is_missing_is_named(project, monkeypatch, tmp_path):
    assert "it has track" in project.run("register", *BY_PARAMETER, "--emitter-function=trak").err
    assert "it has name, props" in project.run("register", *OWN, "--emitter-name-parameter=event").err
    assert project.run("register", *OWN).code == 2
    monkeypatch.setenv("PATH", str(tmp_path))
    result = project.run("register", *BY_PARAMETER, "--repository=https://github.com/acme/shop")
    assert result.code == 3
    assert "needs Node.js" in result.err


def test_the_compiler_is_installed_on_first_use(project, monkeypatch, tmp_path):
    monkeypatch.delenv("HEADWATER_TYPESCRIPT")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert project.events({"src/a.ts": 'import { track } from "./track"; track("a");'}, *BY_PARAMETER) == {"a": {}}
    assert "Installing TypeScript 6" in project.notes


def test_calls_in_tests_do_not_count(project):
    names = {"src/app.ts": "Paid", "src/app.test.ts": "A", "src/__tests__/b.ts": "B", "tests/c.ts": "C"}
    files = {
        path: f'import {{ track }} from "{"../" * path.count("/")}src/track"; track("{name}");'
        for path, name in names.items()
    }
    assert list(project.events(files, *BY_PARAMETER)) == ["Paid"]
    assert sorted(project.events({}, *BY_PARAMETER, "--include-tests")) == ["A", "B", "C", "Paid"]
