name: Headwater
description: Tells a pull request which dashboards its schema change breaks and whom to ask, and registers it on merge.
branding: {icon: droplet, color: blue}

inputs:
  catalog:
    description: The address of the Headwater server.
    required: true
  token:
    description: A token of the catalog. To check, one that reads is enough.
  register-token:
    description: A token that writes, used only on the default branch. By default, `token`.
  manifest:
    description: The files or folders with the DatabaseProxy and its other manifests, one to a line.
  extractor:
    description: In place of a manifest, what follows `headwater check`, such as `dbt --manifest target/manifest.json ...`.
  name:
    description: Which DatabaseProxy, if there are several. For an extractor, the registration's name.
  workspace:
    description: The workspace to register in. By default the manifest's, or `default`.
  owner:
    description: The owners of the DatabaseProxy's tables, one to a line. By default, by CODEOWNERS and the Workspace.
  migrations:
    description: The migrations' folder, if the manifest does not name it.
  command:
    description: A shell command that runs migrations that are code, or that builds an extractor's input.
  pass-env:
    description: The variables that the command and the migrations may see, one to a line.
  proxy:
    description: The URL of an empty throw-away database, if the action should start none.
  fail-on:
    description: "`breaking`, `consumed` or `never`. By default the manifest's, or `breaking`."
  allow:
    description: The changes to accept, one to a line.
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  mention-owners:
    description: Whether the comment mentions the owners that are hit.
    default: "false"
  require-approval:
    description: Whether only the approval of the owners that are hit accepts a break.
    default: "false"
  accounts:
    description: The user or team that stands for an owner, as `finance@acme.io=@acme/finance`, one to a line.
  register:
    description: Whether to register on the default branch.
    default: "true"
  force:
    description: Whether to register a result that has under half of what it had before.
    default: "false"
  extras:
    description: The extras that the extractor needs, such as `avro,protobuf`.
  github-token:
    description: The token that comments and reads reviews. The default one cannot read teams.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install Headwater
      shell: bash
      env:
        HEADWATER_CI_EXTRAS: ${{ inputs.extras }}
      run: sh "$GITHUB_ACTION_PATH/templates/install.sh" "$RUNNER_TEMP/headwater"
    - name: Check or register
      shell: bash
      env:
        HEADWATER_CATALOG: ${{ inputs.catalog }}
        HEADWATER_TOKEN: ${{ inputs.token }}
        HEADWATER_REGISTER_TOKEN: ${{ inputs.register-token }}
        HEADWATER_HOST_TOKEN: ${{ inputs.github-token }}
        HEADWATER_CI_MANIFEST: ${{ inputs.manifest }}
        HEADWATER_CI_EXTRACTOR: ${{ inputs.extractor }}
        HEADWATER_CI_NAME: ${{ inputs.name }}
        HEADWATER_CI_WORKSPACE: ${{ inputs.workspace }}
        HEADWATER_CI_OWNER: ${{ inputs.owner }}
        HEADWATER_CI_MIGRATIONS: ${{ inputs.migrations }}
        HEADWATER_CI_COMMAND: ${{ inputs.command }}
        HEADWATER_CI_PASS_ENV: ${{ inputs.pass-env }}
        HEADWATER_CI_PROXY: ${{ inputs.proxy }}
        HEADWATER_CI_FAIL_ON: ${{ inputs.fail-on }}
        HEADWATER_CI_ALLOW: ${{ inputs.allow }}
        HEADWATER_CI_COMMENT: ${{ inputs.comment }}
        HEADWATER_CI_MENTION_OWNERS: ${{ inputs.mention-owners }}
        HEADWATER_CI_REQUIRE_APPROVAL: ${{ inputs.require-approval }}
        HEADWATER_CI_ACCOUNTS: ${{ inputs.accounts }}
        HEADWATER_CI_REGISTER: ${{ inputs.register }}
        HEADWATER_CI_FORCE: ${{ inputs.force }}
      run: exec "$RUNNER_TEMP/headwater/bin/headwater" ci
