# Checks a merge request's schema change, and registers it on the default branch. See docs/ci.md.
# The tokens are CI/CD variables: HEADWATER_TOKEN, HEADWATER_HOST_TOKEN and, if you like, HEADWATER_REGISTER_TOKEN.
spec:
  inputs:
    catalog:
      description: The address of the Headwater server.
    manifest:
      description: The files or folders with the DatabaseProxy and its other manifests, one to a line.
      default: ""
    extractor:
      description: In place of a manifest, what follows `headwater check`, such as `dbt --manifest target/manifest.json ...`.
      default: ""
    name:
      description: Which DatabaseProxy, if there are several. For an extractor, the registration's name.
      default: ""
    workspace:
      description: The workspace to register in. By default the manifest's, or `default`.
      default: ""
    owner:
      description: The owners of the DatabaseProxy's tables, one to a line. By default, by CODEOWNERS and the Workspace.
      default: ""
    migrations:
      description: The migrations' folder, if the manifest does not name it.
      default: ""
    command:
      description: A shell command that runs migrations that are code, or that builds an extractor's input.
      default: ""
    pass-env:
      description: The variables that the command and the migrations may see, one to a line.
      default: ""
    proxy:
      description: The URL of an empty throw-away database, if the job should start none.
      default: ""
    fail-on:
      description: "`breaking`, `consumed` or `never`. By default the manifest's, or `breaking`."
      default: ""
    allow:
      description: The changes to accept, one to a line.
      default: ""
    comment:
      description: Whether to keep a comment on the merge request.
      type: boolean
      default: true
    mention-owners:
      description: Whether the comment mentions the owners that are hit.
      type: boolean
      default: false
    require-approval:
      description: Whether only the approval of the owners that are hit accepts a break.
      type: boolean
      default: false
    accounts:
      description: The user or group that stands for an owner, as `finance@acme.io=@acme/finance`, one to a line.
      default: ""
    register:
      description: Whether to register on the default branch.
      type: boolean
      default: true
    force:
      description: Whether to register a result that has under half of what it had before.
      type: boolean
      default: false
    extras:
      description: The extras that the extractor needs, such as `avro,protobuf`.
      default: ""
    repository:
      description: Where Headwater is installed from.
      default: $CI_SERVER_URL/$CI_PROJECT_ROOT_NAMESPACE/headwater.git
    ref:
      description: The branch, tag or commit to install. Give the one that you include.
      default: HEAD
    image:
      description: The job's image. It needs Python with pip, Git, and whatever the command needs.
      default: python:3.13
    job-name:
      description: The job's name. In a monorepo, give each manifest its own.
      default: headwater
    stage:
      description: The job's stage.
      default: test
---
$[[ inputs.job-name ]]:
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  rules:
    - if: $CI_MERGE_REQUEST_IID
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: headwater-$CI_JOB_NAME_SLUG-$CI_COMMIT_REF_SLUG
  variables:
    HEADWATER_CATALOG: $[[ inputs.catalog ]]
    HEADWATER_CI_MANIFEST: $[[ inputs.manifest ]]
    HEADWATER_CI_EXTRACTOR: $[[ inputs.extractor ]]
    HEADWATER_CI_NAME: $[[ inputs.name ]]
    HEADWATER_CI_WORKSPACE: $[[ inputs.workspace ]]
    HEADWATER_CI_OWNER: $[[ inputs.owner ]]
    HEADWATER_CI_MIGRATIONS: $[[ inputs.migrations ]]
    HEADWATER_CI_COMMAND:
      value: $[[ inputs.command ]]
      expand: false  # $DATABASE_URL has its value only when the command runs.
    HEADWATER_CI_PASS_ENV: $[[ inputs.pass-env ]]
    HEADWATER_CI_PROXY: $[[ inputs.proxy ]]
    HEADWATER_CI_FAIL_ON: $[[ inputs.fail-on ]]
    HEADWATER_CI_ALLOW: $[[ inputs.allow ]]
    # With the space, a boolean becomes text, which a variable must be.
    HEADWATER_CI_COMMENT: " $[[ inputs.comment ]]"
    HEADWATER_CI_MENTION_OWNERS: " $[[ inputs.mention-owners ]]"
    HEADWATER_CI_REQUIRE_APPROVAL: " $[[ inputs.require-approval ]]"
    HEADWATER_CI_ACCOUNTS: $[[ inputs.accounts ]]
    HEADWATER_CI_REGISTER: " $[[ inputs.register ]]"
    HEADWATER_CI_FORCE: " $[[ inputs.force ]]"
    HEADWATER_CI_EXTRAS: $[[ inputs.extras ]]
    HEADWATER_CI_REPOSITORY: $[[ inputs.repository ]]
    HEADWATER_CI_REF: $[[ inputs.ref ]]
  script:
    - |
      headwater=$(mktemp -d)
      git init --quiet "$headwater/source"
      # Git runs the helper, and only for this GitLab.
      # shellcheck disable=SC2016
      helper='!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f'
      git -C "$headwater/source" -c "credential.$CI_SERVER_URL.helper=$helper" \
        fetch --quiet --depth=1 -- "$HEADWATER_CI_REPOSITORY" "$HEADWATER_CI_REF"
      git -C "$headwater/source" checkout --quiet FETCH_HEAD
      sh "$headwater/source/templates/install.sh" "$headwater/venv"
    - '"$headwater/venv/bin/headwater" ci'
  artifacts:
    when: always
    reports:
      codequality: headwater-code-quality.json
