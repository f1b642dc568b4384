"""The tools that move, schedule, show and learn from data. Only their icons are known."""

from headwater.model.platforms.base import Icon, Platform

AIRBYTE = Platform("airbyte", Icon("transform", "#635be6"))
DBT = Platform("dbt", Icon("transform", "#e2593a"))
FIVETRAN = Platform("fivetran", Icon("transform", "#2f62e0"))
SQLMESH = Platform("sqlmesh", Icon("transform", "#2a7fe0"))

AIRFLOW = Platform("airflow", Icon("schedule", "#0f9488"))
DAGSTER = Platform("dagster", Icon("schedule", "#5b4fd6"))
PREFECT = Platform("prefect", Icon("schedule", "#2f62e0"))

GRAFANA = Platform("grafana", Icon("chart", "#e0661b"))
LOOKER = Platform("looker", Icon("chart", "#7357d9"))
METABASE = Platform("metabase", Icon("chart", "#3f8bd6"))
POWERBI = Platform("powerbi", Icon("chart", "#b58900"))
SUPERSET = Platform("superset", Icon("chart", "#1794ad"))
TABLEAU = Platform("tableau", Icon("chart", "#d9701e"))

FEAST = Platform("feast", Icon("model", "#b44fb8"))
MLFLOW = Platform("mlflow", Icon("model", "#1886d1"))
SAGEMAKER = Platform("sagemaker", Icon("model", "#0f9478"))

SALESFORCE = Platform("salesforce", Icon("cloud", "#1492d1"))
