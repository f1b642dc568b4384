"""A stand-in for what a Supabase database has before its first migration: mostly names and types."""

_API_ROLES = "anon, authenticated, service_role"

ROLES = {
    "anon": "",
    "authenticated": "",
    "service_role": "BYPASSRLS",
    "authenticator": "NOINHERIT IN ROLE " + _API_ROLES,
    **dict.fromkeys(("supabase_admin", "supabase_auth_admin", "supabase_storage_admin", "dashboard_user"), ""),
}
OWN_SCHEMAS = (
    "realtime",
    "vault",
    "cron",
    "net",
    "pgsodium",
    "pgmq",
    "graphql",
    "graphql_public",
    "supabase_functions",
    "supabase_migrations",
)
"""No team keeps a table in these."""
SCHEMAS = ("auth", "storage", "extensions", *OWN_SCHEMAS)
EXTENSIONS = ("uuid-ossp", "pgcrypto")
HOSTED_EXTENSIONS = (
    *("pg_graphql", "pgjwt", "supabase_vault", "pgsodium", "pg_net", "pg_cron", "pg_stat_statements", "pgaudit"),
    *("hypopg", "index_advisor", "plpgsql_check", "pgtap", "http", "pg_tle", "pgmq"),
)
"""A plain server lacks these or cannot load them, and no table is made of their types. They are not created."""

SEARCH_PATH = 'SET search_path = "$user", public, extensions;'
USAGE = f"GRANT USAGE ON SCHEMA public, extensions TO {_API_ROLES};"
DEFAULT_GRANTS = "\n".join(
    f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {_API_ROLES};"
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS")
)


def _columns(keys: str, **by_type: str) -> str:
    types = {"varchar": "varchar(255)", "texts": "text[]"}
    others = (f"{name} {types.get(kind, kind)}" for kind, names in by_type.items() for name in names.split())
    return ", ".join([keys, *others])


_KEY = "id uuid PRIMARY KEY DEFAULT gen_random_uuid()"
_SECRET = _columns(
    _KEY, text="name description secret", uuid="key_id", bytea="nonce", timestamptz="created_at updated_at"
)
TABLES = {
    "auth.users": _columns(
        _KEY,
        uuid="instance_id",
        varchar="aud role email encrypted_password confirmation_token recovery_token email_change "
        "email_change_token_new email_change_token_current phone_change_token reauthentication_token",
        text="phone phone_change",
        jsonb="raw_app_meta_data raw_user_meta_data",
        boolean="is_super_admin is_sso_user is_anonymous",
        smallint="email_change_confirm_status",
        timestamptz="created_at updated_at deleted_at invited_at confirmed_at email_confirmed_at phone_confirmed_at "
        "last_sign_in_at banned_until confirmation_sent_at recovery_sent_at email_change_sent_at "
        "phone_change_sent_at reauthentication_sent_at",
    ),
    "auth.identities": _columns(
        f"{_KEY}, UNIQUE (provider_id, provider)",
        uuid="user_id",
        text="provider provider_id email",
        jsonb="identity_data",
        timestamptz="created_at updated_at last_sign_in_at",
    ),
    "auth.sessions": _columns(
        _KEY,
        uuid="user_id factor_id",
        text="aal user_agent tag",
        inet="ip",
        timestamp="refreshed_at",
        timestamptz="created_at updated_at not_after",
    ),
    "auth.refresh_tokens": _columns(
        "id bigserial PRIMARY KEY",
        uuid="instance_id session_id",
        varchar="token user_id parent",
        boolean="revoked",
        timestamptz="created_at updated_at",
    ),
    "auth.mfa_factors": _columns(
        _KEY,
        uuid="user_id",
        text="friendly_name factor_type status secret phone",
        timestamptz="created_at updated_at last_challenged_at",
    ),
    "auth.audit_log_entries": _columns(
        _KEY, uuid="instance_id", json="payload", varchar="ip_address", timestamptz="created_at"
    ),
    "storage.buckets": _columns(
        "id text PRIMARY KEY",
        text="name owner_id type",
        uuid="owner",
        boolean="public avif_autodetection",
        bigint="file_size_limit",
        texts="allowed_mime_types",
        timestamptz="created_at updated_at",
    ),
    "storage.objects": _columns(
        f"{_KEY}, UNIQUE (bucket_id, name)",
        text="bucket_id name owner_id version",
        uuid="owner",
        jsonb="metadata user_metadata",
        texts="path_tokens",
        timestamptz="created_at updated_at last_accessed_at",
    ),
    "realtime.messages": _columns(
        _KEY, text="topic extension event", jsonb="payload", boolean="private", timestamp="inserted_at updated_at"
    ),
    "vault.secrets": _SECRET,
    "vault.decrypted_secrets": f"{_SECRET}, decrypted_secret text",
    "cron.job": _columns(
        "jobid bigserial PRIMARY KEY", text="jobname schedule command database username", boolean="active"
    ),
    "cron.job_run_details": _columns(
        "runid bigserial PRIMARY KEY",
        bigint="jobid",
        text="command status return_message database username",
        timestamptz="start_time end_time",
    ),
    "supabase_migrations.schema_migrations": _columns("version text PRIMARY KEY", text="name", texts="statements"),
}

TYPES = {
    "extensions.http_header": "field varchar, value varchar",
    "extensions.http_request": "method text, uri varchar, headers extensions.http_header[], content_type varchar, "
    "content varchar",
    "extensions.http_response": "status int, content_type varchar, headers extensions.http_header[], content varchar",
}
_REQUEST = "params jsonb = NULL, headers jsonb = NULL, timeout_milliseconds int = NULL"
_RESULTS = {
    "storage.foldername(name text)": "text[]",
    "storage.filename(name text)": "text",
    "storage.extension(name text)": "text",
    "realtime.topic()": "text",
    "vault.create_secret(new_secret text, new_name text = NULL, new_description text = NULL)": "uuid",
    "cron.schedule(schedule text, command text)": "bigint",
    "cron.schedule(job_name text, schedule text, command text)": "bigint",
    "cron.unschedule(job anyelement)": "boolean",
    f"net.http_get(url text, {_REQUEST})": "bigint",
    f"net.http_post(url text, body jsonb = NULL, {_REQUEST})": "bigint",
    "extensions.http(request extensions.http_request)": "extensions.http_response",
    "extensions.http_get(uri varchar)": "extensions.http_response",
    "extensions.http_post(uri varchar, content varchar, content_type varchar)": "extensions.http_response",
    "extensions.http_header(field varchar, value varchar)": "extensions.http_header",
    "pgmq.create(queue_name text)": "text",
    "pgmq.send(queue_name text, msg jsonb, delay int = 0)": "bigint",
}
# A migration that writes rows may set these to act as a user.
_CLAIMS = "nullif(current_setting('request.jwt.claims', true), '')::jsonb"


def _claim(name: str, result: str) -> str:
    value = f"coalesce(nullif(current_setting('request.jwt.claim.{name}', true), ''), {_CLAIMS} ->> '{name}')"
    return f"{result} LANGUAGE sql STABLE AS $$SELECT {value}::{result}$$"


FUNCTIONS = {
    "auth.jwt()": f"jsonb LANGUAGE sql STABLE AS $$SELECT {_CLAIMS}$$",
    "auth.uid()": _claim("sub", "uuid"),
    "auth.role()": _claim("role", "text"),
    "auth.email()": _claim("email", "text"),
    **{signature: f"{result} LANGUAGE sql STABLE AS 'SELECT NULL::{result}'" for signature, result in _RESULTS.items()},
    "supabase_functions.http_request()": "trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
}
