from headwater.extractors.databases.migrations.plan import plan_migrations
from headwater.model.databases import Recipe


def plan(files, engine="postgres", **recipe):
    encoded = files and {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    return plan_migrations(encoded, Recipe(**recipe), engine)
