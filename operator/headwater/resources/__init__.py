"""The five kinds as pydantic models: their CRDs, reading them from YAML, and the declaration that each makes."""

GROUP = "headwater.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
