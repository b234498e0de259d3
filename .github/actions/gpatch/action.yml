name: gpatch
description: Install gpatch, check a patch series and prove its fixes.

inputs:
  series:
    description: The series.toml, or its directory.
    default: .
  release:
    description: The release to prove. By default, all of them.
    default: ""
  strict:
    description: Whether a fix with no test, or any gap in a release, fails.
    default: "false"
  docs:
    description: Whether pages that 'gpatch docs' would change fail.
    default: "false"
  prove:
    description: With "false", only put gpatch on the PATH.
    default: "true"
  python-version:
    description: The Python that runs gpatch and the fixes' tests.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Only gpatch goes on the PATH, so that the job keeps its own python3.
    - name: Install gpatch
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/gpatch.XXXXXX")
        "$PYTHON" -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."
        ln -s "$home/venv/bin/gpatch" "$home/gpatch"
        echo "$home" >> "$GITHUB_PATH"

    - name: Check and prove the series
      if: inputs.prove == 'true'
      shell: bash
      env:
        GPATCH_SERIES: ${{ inputs.series }}
        RELEASE: ${{ inputs.release }}
        DOCS: ${{ inputs.docs }}
        STRICT: ${{ inputs.strict == 'true' && '--strict' || '' }}
      run: |
        code=0
        gpatch lint ${RELEASE:+-r "$RELEASE"} ${STRICT:+"$STRICT"} || code=$?
        [ "$DOCS" != true ] || gpatch docs --check || code=$?
        gpatch refresh --check ${RELEASE:+-r "$RELEASE"} || code=$?
        gpatch verify ${RELEASE:+-r "$RELEASE"} ${STRICT:+"$STRICT"} --no-record \
          --junit "$RUNNER_TEMP/gpatch-junit.xml" --summary "$GITHUB_STEP_SUMMARY" || code=$?
        exit "$code"
