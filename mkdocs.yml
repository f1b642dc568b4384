# The navigation is in docs/.nav.yml.
site_name: Headwater
site_description: A data catalog with column lineage, kept true to YAML in Git.
site_dir: .cache/site
use_directory_urls: false  # So that the built site also opens from disk. Its search needs `mkdocs serve`.
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The system's fonts, so that a page makes no request to another host.
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

extra_css:
  - site.css

plugins:
  - search
  - awesome-nav

# Only syntax that GitHub renders too.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
