name: NexForge proof
description: Shows which changed lines of a pull request its tests notice, and marks the others. It needs no model or key.
branding:
  icon: check-circle
  color: green

inputs:
  check:
    description: The command that runs the tests. With none, the project's own is looked for.
    default: ""
  base:
    description: What to compare with. With none, it is the pull request's base, or else the default branch.
    default: ""
  require:
    description: The least verdict that passes, which is proved, partly or guarded.
    default: ""
  proof-time:
    description: The time for breaking lines, such as 20m.
    default: ""
  html:
    description: A file to write the review page to.
    default: ""
  working-directory:
    description: The project's folder.
    default: .

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # the tests keep their own Python
    - name: Install NexForge
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/nexforge"
        programs="$RUNNER_TEMP/nexforge/bin"
        [ -d "$programs" ] || programs="$RUNNER_TEMP/nexforge/Scripts"
        "$programs/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "NEXFORGE_PROGRAM=$programs/nf" >> "$GITHUB_ENV"
    - name: Prove the change
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CHECK: ${{ inputs.check }}
        BASE: ${{ inputs.base }}
        BRANCH: ${{ github.base_ref || github.event.repository.default_branch }}
        REQUIRE: ${{ inputs.require }}
        PROOF_TIME: ${{ inputs.proof-time }}
        HTML: ${{ inputs.html }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --no-tags --unshallow origin "$GITHUB_SHA" "+refs/heads/$BRANCH:refs/remotes/origin/$BRANCH"
        fi
        options=("--base=${BASE:-origin/$BRANCH}")
        [ -z "$CHECK" ] || options+=("--check=$CHECK")
        [ -z "$REQUIRE" ] || options+=("--require=$REQUIRE")
        [ -z "$PROOF_TIME" ] || options+=("--proof-time=$PROOF_TIME")
        [ -z "$HTML" ] || options+=("--html=$HTML")
        "$NEXFORGE_PROGRAM" prove "${options[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
